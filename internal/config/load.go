package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/viper"
	"go.yaml.in/yaml/v3"
)

// Load reads and checks a YAML file, with SANDGATE_* overrides. Its error has a
// line for each problem, which names the key and where it was written.
func Load(file string) (*Config, error) {
	if file == "" {
		return nil, errors.New("the name of the configuration file is empty")
	}
	path, err := absolute(file, "")
	if err != nil {
		return nil, fmt.Errorf("find the configuration: %w", err)
	}
	data, err := readFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the configuration: %w", err)
	}
	l := &loader{file: file, base: filepath.Dir(path), origins: map[string]origin{}, private: []privatePath{{"the configuration", path}}}
	v, err := l.read(data, reflect.TypeFor[Config]())
	if err != nil {
		return nil, err
	}
	return l.finish(v, &Config{File: path})
}

// read returns the values in data, once it has checked that they fit the type t.
func (l *loader) read(data []byte, t reflect.Type) (*viper.Viper, error) {
	root, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", l.file, err)
	}
	checkYAML(keyPath{loader: l}, root, reflect.StructField{Type: t})
	if err := l.err(); err != nil {
		return nil, err
	}
	v := viper.New()
	v.SetConfigType("yaml")
	if err := v.ReadConfig(bytes.NewReader(data)); err != nil {
		return nil, fmt.Errorf("%s: %w", l.file, err)
	}
	return v, nil
}

// parse returns the file's one document.
func parse(data []byte) (*yaml.Node, error) {
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("%w (indent with spaces, not tabs or no-break spaces, and quote values that hold any of : # * [ {)", err)
		}
		if document.Content[0].ShortTag() == "!!null" && root != nil {
			continue
		}
		if root != nil {
			return nil, fmt.Errorf("line %d starts a second YAML document: remove the ---", document.Line)
		}
		root = document.Content[0]
	}
	if root == nil {
		return nil, errors.New("the file is empty: list at least one sandbox under sandboxes")
	}
	// Decoding finds duplicate keys, and aliases that loop or explode.
	return root, root.Decode(new(any))
}

// finish decodes v into c, with the SANDGATE_* variables on top, and normalizes c.
func (l *loader) finish(v *viper.Viper, c *Config) (*Config, error) {
	top := keyPath{loader: l}
	applyEnvOverrides(v, top, reflect.TypeFor[Config]())
	l.warnOfUnusedVariables()
	if err := v.UnmarshalExact(c); err != nil {
		return nil, fmt.Errorf("decode the configuration %s: %w", l.file, err)
	}
	c.normalize(top)
	if err := l.err(); err != nil {
		return nil, err
	}
	c.Warnings = l.warnings
	return c, nil
}

// envName returns the variable that overrides a key: SANDGATE_LISTEN_HTTP for listen.http.
func envName(key string) string {
	return "SANDGATE_" + strings.ToUpper(strings.ReplaceAll(key, ".", "_"))
}

// applyEnvOverrides sets each single-valued key of a section from its SANDGATE_* variable, unless
// that is empty. Keys inside lists have no variable, so only the file can allow unsafe SSH options.
func applyEnvOverrides(v *viper.Viper, section keyPath, t reflect.Type) {
	names, fields := keysOf(t)
	for _, name := range names {
		at, t := section.key(name), fields[name].Type
		text := os.Getenv(envName(at.path))
		switch {
		case t.Kind() == reflect.Struct:
			applyEnvOverrides(v, at, t)
		case t.Kind() == reflect.Slice, t.Kind() == reflect.Pointer, text == "":
		default:
			at.loader.origins[at.path] = origin{name: envName(at.path)}
			if value, err := parseScalar(text, t); err != nil {
				at.errorf("must be %s, but is %q", describeType(t), text)
			} else {
				v.Set(at.path, value)
			}
		}
	}
}

func parseScalar(text string, t reflect.Type) (any, error) {
	switch {
	case t == reflect.TypeFor[time.Duration]():
		return time.ParseDuration(text)
	case t.Kind() == reflect.String:
		return text, nil
	case t.Kind() == reflect.Bool:
		return strconv.ParseBool(text)
	}
	return strconv.ParseInt(text, 10, 64)
}

// warnOfUnusedVariables warns of each variable that starts like an override, such
// as SANDGATE_LISTEN_HTP, but matches no key. Others, such as SANDGATE_URL, are left alone.
func (l *loader) warnOfUnusedVariables() {
	used := map[string]bool{}
	for _, o := range l.origins {
		used[o.name] = true
	}
	sections, _ := keysOf(reflect.TypeFor[Config]())
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		for _, section := range sections {
			if value != "" && !used[name] && strings.HasPrefix(name+"_", envName(section)+"_") {
				l.warnings = append(l.warnings, name+" is ignored: it names no single-valued key outside a list")
			}
		}
	}
}

// DefaultStateDir returns the state directory of a gateway whose configuration
// names none: SANDGATE_STATE_DIR, or sandgate under XDG_STATE_HOME or ~/.local/state.
func DefaultStateDir() (string, error) {
	if dir := os.Getenv(envName("state_dir")); dir != "" {
		return absolute(dir, "")
	}
	if home := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(home) {
		return filepath.Join(home, "sandgate"), nil
	}
	dir, err := absolute("~/.local/state/sandgate", "")
	if err != nil {
		return "", fmt.Errorf("no place for the state directory: %w; set SANDGATE_STATE_DIR", err)
	}
	return dir, nil
}

func (c *Config) normalizeStateDir(at keyPath) {
	if c.StateDir == "" {
		var err error
		if c.StateDir, err = DefaultStateDir(); err != nil {
			at.errorf("%v", err)
		}
	}
	at.resolvePrivate(&c.StateDir, "the state directory")
}
