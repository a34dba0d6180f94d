package config

import "go.yaml.in/yaml/v3"

// checkEmpty looks at a key that is written with nothing in it, as an unset variable leaves
// it in a generated file. That counts as left out, as it always has, so it gets a warning
// where leaving the key out lifts a restriction.
func checkEmpty(at keyPath, key string, value *yaml.Node) {
	emptyList := value.Kind == yaml.SequenceNode && len(value.Content) == 0
	if !emptyList && value.ShortTag() != "!!null" && (value.Kind != yaml.ScalarNode || value.Value != "") {
		return
	}
	const leftOut = "is empty, which means %s: give a value, or leave the key out"
	switch {
	case key == "user":
		at.warnf(leftOut, "the container's own user, which is often root")
	case key == "max_timeout", key == "size_limit":
		at.warnf(leftOut, "no limit")
	case key == "known_hosts_file":
		at.warnf(leftOut, "the usual file")
	case key == "writable":
		at.warnf("is empty, so it confines nothing: to confine commands, list a directory such as working_dir")
	case key == "protected_branches" && emptyList:
		at.warnf("is empty, so it protects no branch")
	case key == "clients" && emptyList:
		at.warnf("is empty, so the default clients are used, and agent reaches every sandbox")
	}
}
