package config

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
)

// CheckName refuses a name that the configuration would not take for a sandbox.
func CheckName(name string) error {
	l := &loader{origins: map[string]origin{"name": {name: "name"}}}
	uniqueSet{}.addName(keyPath{l, "name"}, name)
	return l.err()
}

// Register reads the JSON of one more entry for sandboxes, and checks it as
// Load would. It refuses what would run commands on the gateway's own machine.
// c is not changed.
func (c *Config) Register(entry []byte) (s Sandbox, warnings []string, err error) {
	// The JSON is encoded again, because the YAML parser rejects some escapes and indents that JSON allows.
	var value any
	decoder := json.NewDecoder(bytes.NewReader(entry))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		return s, nil, fmt.Errorf("the sandbox is not JSON: %w", err)
	}
	if entry, err = json.Marshal(value); err != nil {
		return s, nil, err
	}
	l := &loader{file: "request", base: filepath.Dir(c.File), origins: map[string]origin{}}
	at := keyPath{loader: l}
	v, err := l.read(entry, reflect.TypeFor[Sandbox]())
	if at.key("local").isWritten() {
		at.key("local").errorf("a local sandbox cannot be registered: list it in the configuration")
		err = l.err()
	}
	if err != nil {
		return s, nil, err
	}
	if err := v.UnmarshalExact(&s); err != nil {
		return s, nil, err
	}
	if s.SSH != nil && s.SSH.AllowUnsafeSSHOptions {
		at.key("ssh").key("allow_unsafe_ssh_options").errorf("can be set only in the configuration")
		return s, nil, l.err()
	}
	uniqueSet{}.addName(at.key("name"), s.Name)
	s.normalize(at, c.Policy)
	if k := s.Kubernetes; k != nil && k.Kubeconfig != "" && !slices.Contains(c.kubeconfigs(), k.Kubeconfig) {
		at.key("kubernetes").key("kubeconfig").errorf("must be one that the configuration names too, since a kubeconfig can run programs on the gateway's machine")
	}
	for _, list := range []ruleList{disabledRules, askedRules} {
		if at.key("policy").key(list.key).isSet() {
			list.check(at, s.Policy)
		}
	}
	// The entry's keys and policy files must be out of every local sandbox's reach.
	(&Config{Sandboxes: c.Sandboxes}).checkPrivateFiles(at)
	return s, l.warnings, l.err()
}
