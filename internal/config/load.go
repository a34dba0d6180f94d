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
	root, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	l := &load{file: file, base: filepath.Dir(path), origins: map[string]origin{}, private: []privatePath{{"the configuration", path}}}
	checkShape(place{load: l}, root, reflect.StructField{Type: reflect.TypeFor[Config]()})
	if err := l.err(); err != nil {
		return nil, err
	}
	v := viper.New()
	v.SetConfigType("yaml")
	if err := v.ReadConfig(bytes.NewReader(data)); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return l.finish(v, &Config{File: path})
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

// finish lays the variables over v and v over c, then settles c.
func (l *load) finish(v *viper.Viper, c *Config) (*Config, error) {
	top := place{load: l}
	override(v, top, reflect.TypeFor[Config]())
	l.warnOfUnusedVariables()
	if err := v.UnmarshalExact(c); err != nil {
		return nil, fmt.Errorf("decode the configuration %s: %w", l.file, err)
	}
	c.settle(top)
	if err := l.err(); err != nil {
		return nil, err
	}
	c.Warnings = l.warnings
	return c, nil
}
