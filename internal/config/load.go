package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"reflect"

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
	c.notePolicyFiles()
	return c, nil
}
