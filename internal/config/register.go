package config

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"
	"reflect"

	"github.com/spf13/viper"
)

// CheckName refuses a name that the configuration would not take for a sandbox.
func CheckName(name string) error {
	l := &load{origins: map[string]origin{"name": {name: "name"}}}
	claims{}.claimName(place{l, "name"}, name)
	return l.err()
}

// Register reads the JSON of one more entry for sandboxes, and checks it as
// Load would. It refuses what would run commands on the gateway's own machine.
// c is not changed.
func (c *Config) Register(entry []byte) (s Sandbox, warnings []string, err error) {
	// YAML reads the JSON that Go writes, but not every escape or indent that JSON allows.
	var value any
	decoder := json.NewDecoder(bytes.NewReader(entry))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		return s, nil, fmt.Errorf("the sandbox is not JSON: %w", err)
	}
	if entry, err = json.Marshal(value); err != nil {
		return s, nil, err
	}
	root, err := parse(entry)
	if err != nil {
		return s, nil, err
	}
	l := &load{file: "request", base: filepath.Dir(c.File), origins: map[string]origin{}}
	at := place{load: l}
	checkShape(at, root, reflect.StructField{Type: reflect.TypeFor[Sandbox]()})
	if at.key("local").isWritten() {
		at.key("local").fail("a local sandbox cannot be registered: list it in the configuration")
	}
	if err := l.err(); err != nil {
		return s, nil, err
	}
	v := viper.New()
	v.SetConfigType("yaml")
	if err := v.ReadConfig(bytes.NewReader(entry)); err != nil {
		return s, nil, err
	}
	if err := v.UnmarshalExact(&s); err != nil {
		return s, nil, err
	}
	if s.SSH != nil && s.SSH.AllowUnsafeSSHOptions {
		at.key("ssh").key("allow_unsafe_ssh_options").fail("can be set only in the configuration")
		return s, nil, l.err()
	}
	claims{}.claimName(at.key("name"), s.Name)
	s.settle(at, c.Policy)
	if at := at.key("policy").key("disable_rules"); at.isSet() {
		checkRuleIDs(at, s.Policy.DisableRules, s.Policy)
	}
	// The entry's keys and policy files must be out of every local sandbox's reach.
	(&Config{Sandboxes: c.Sandboxes}).checkWorkspaces(at.key("sandboxes"))
	return s, l.warnings, l.err()
}
