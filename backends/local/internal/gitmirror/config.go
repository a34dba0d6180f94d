package gitmirror

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const (
	maxConfigBytes = 4 << 20
	// maxConfigEdits bounds the runs of git for one change of a file.
	maxConfigEdits = 500
)

var (
	trackingKey = regexp.MustCompile(`^(branch\..+\.(merge|rebase)|submodule\..+\.active)$`)
	remoteKey   = regexp.MustCompile(`^branch\..+\.(remote|pushremote)$`)
	urlKey      = regexp.MustCompile(`^(remote|submodule)\..+\.url$`)
	layoutKey   = regexp.MustCompile(`^(core\.(repositoryformatversion|filemode|bare|logallrefupdates)|extensions\.(objectformat|refstorage))$`)
	// networkURL leaves out remote helpers, and paths: a push to a path runs the hooks that are there.
	networkURL = regexp.MustCompile(`^((https?|ssh|git)://\w[\w.@:-]*/|\w[\w.-]*@\w[\w.-]*:)[\w./~+%-]*$`)
)

// settings holds the values of each key of a configuration file.
type settings map[string][]string

// harmless reports whether the sandbox may give a key these values, or none, in the user's configuration.
func (p *pass) harmless(dir, key string, values []string, users settings) bool {
	all := func(ok func(string) bool) bool {
		return !slices.ContainsFunc(values, func(value string) bool { return !ok(value) })
	}
	switch {
	case trackingKey.MatchString(key):
		return all(func(value string) bool { return !strings.HasPrefix(value, "-") })
	case strings.HasPrefix(key, "remote.") && strings.HasSuffix(key, ".fetch"):
		return len(values) > 0 && users[strings.TrimSuffix(key, "fetch")+"url"] != nil
	case remoteKey.MatchString(key):
		// Git takes the name of a remote that has no URL for a path.
		return all(func(name string) bool { return name == "." || users["remote."+name+".url"] != nil })
	case users[key] != nil:
		return false // The rest can only be added.
	case urlKey.MatchString(key):
		return all(networkURL.MatchString)
	case dir != "." && key == "core.worktree":
		return all(func(tree string) bool { return within(p.workspace, absolute(filepath.Join(p.common, dir), tree)) })
	}
	return dir != "." && layoutKey.MatchString(key)
}

// syncConfig carries all the keys that the user has changed in, and the harmless ones that the sandbox has changed out.
func (p *pass) syncConfig(dir, name string) error {
	last, now := p.state.Files[name], record{Host: p.onHost[name], Sandbox: p.inSandbox[name]}
	hostText, hostErr := read(p.host, name, now.Host, maxConfigBytes)
	sandboxText, err := read(p.sandbox, name, now.Sandbox, maxConfigBytes)
	if err = errors.Join(hostErr, err); err != nil {
		return err
	}
	now.HostText, now.SandboxText = hostText, hostText
	if now.Sandbox.exists() && (last.Sandbox.exists() || !now.Host.exists()) {
		if now.SandboxText, err = p.merge(last.HostText, hostText, sandboxText, nil); err != nil {
			return err
		}
		if dir == "." || p.owns(dir) {
			allow := func(key string, values []string, users settings) bool { return p.harmless(dir, key, values, users) }
			if now.HostText, err = p.merge(last.SandboxText, now.SandboxText, hostText, allow); err != nil {
				return err
			}
		}
	}
	if !bytes.Equal(now.HostText, hostText) {
		like := now.Sandbox
		like.Mode = now.Host.Mode
		if now.Host, err = replaceText(p.host, name, now.Host, like, now.HostText); err != nil {
			return err
		}
	}
	if !bytes.Equal(now.SandboxText, sandboxText) {
		if now.Sandbox, err = replaceText(p.sandbox, name, now.Sandbox, now.Host, now.SandboxText); err != nil {
			return err
		}
	}
	p.state.Files[name] = now
	return nil
}

// merge returns target with the keys that differ between before and after. A nil allow lets every key through.
func (p *pass) merge(before, after, target []byte, allow func(key string, values []string, target settings) bool) ([]byte, error) {
	if bytes.Equal(before, after) {
		return target, nil
	}
	if allow == nil && bytes.Equal(before, target) {
		return after, nil
	}
	was, err1 := p.parse(before)
	is, err2 := p.parse(after)
	has, err3 := p.parse(target)
	file, err4 := p.scratch(target)
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return nil, err
	}
	keys := slices.Concat(slices.Collect(maps.Keys(was)), slices.Collect(maps.Keys(is)))
	slices.Sort(keys)
	slices.Reverse(keys) // A remote must come before the branches that name it.
	var edits [][]string
	for _, key := range slices.Compact(keys) {
		if slices.Equal(was[key], is[key]) || slices.Equal(has[key], is[key]) || allow != nil && !allow(key, is[key], has) {
			continue
		}
		if has[key] != nil {
			edits = append(edits, []string{"--unset-all", "--", key})
		}
		for _, value := range is[key] {
			edits = append(edits, []string{"--add", "--", key, value})
		}
		has[key] = is[key]
	}
	if len(edits) > maxConfigEdits {
		return nil, errors.New("too many settings have changed at once")
	}
	for _, edit := range edits {
		if _, err := p.git(nil, nil, append([]string{"config", "--file", file}, edit...)...); err != nil {
			return nil, err
		}
	}
	return os.ReadFile(file)
}

func (p *pass) parse(text []byte) (settings, error) {
	listing, err := p.git(nil, text, "config", "--file", "-", "--no-includes", "--list", "-z")
	parsed := settings{}
	for entry := range strings.SplitSeq(listing, "\x00") {
		key, value, hasValue := strings.Cut(entry, "\n")
		if !hasValue {
			value = "true"
		}
		if key != "" {
			parsed[key] = append(parsed[key], value)
		}
	}
	return parsed, err
}
