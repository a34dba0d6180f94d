package config

import (
	"os"
	"testing"

	"github.com/sandgate/sandgate/policy"
)

func TestPolicyInheritsKeyByKey(t *testing.T) {
	dir := isolate(t)
	const text = "@id(\"mine\") forbid (principal, action, resource);\n"
	file := write(t, dir, "mine.cedar", "\ufeff"+text)
	c := mustLoad(t, dir, oneBox+`    policy: {unlocked: [mine.cedar], allow_secret_files: []}
policy:
  protected_branches: [trunk]
  allow_secret_files: [a.pem]
  disable_rules: [mine]
  wrappers: [{command: tool run, value_flags: [-p], operands: 1}]
`)
	p := c.Sandboxes[0].Policy
	equal(t, p.Locked, []string{"merge-locked"})
	rules, err := p.Rules(false)
	check(t, err)
	equal(t, rules, policy.Config{
		Sources:           []policy.Source{{Name: file, Text: text}},
		ProtectedBranches: []string{"trunk"},
		DisableRules:      []string{"mine"},
		AllowSecretFiles:  []string{},
		Wrappers:          []policy.Wrapper{{Command: "tool run", ValueFlags: []string{"-p"}, Operands: 1}},
	})
	check(t, os.Remove(file))
	_, err = p.Rules(false)
	wantError(t, err, file)
}

func TestLocalWorkspaceHoldsNothingPrivate(t *testing.T) {
	dir := isolate(t)
	write(t, dir, "work/p.cedar", "")
	check(t, os.Symlink("work", dir+"/in"))
	check(t, os.Symlink("../elsewhere", dir+"/work/out"))
	const local = "sandboxes:\n  - name: a\n    local: {}\n    working_dir: "
	for _, c := range [][2]string{
		{".", "contains the configuration"},
		{"work\n    writable: [.]", "writable[0]: the local workspace"},
		{"work\nstate_dir: work", "contains the state directory"},
		{"work\nstate_dir: in/not/yet", "contains the state directory"},
		{"in\nstate_dir: work/state", "contains the state directory"},
		{"work\nstate_dir: work/out/state", "contains the state directory"},
		{"work\nclients: [{name: c, token_file: work/t}]", "contains a token file"},
		{"work\n    policy: {unlocked: [work/p.cedar]}", "contains a policy file"},
	} {
		_, err := Load(write(t, dir, "c.yaml", local+c[0]))
		wantError(t, err, c[1])
	}
	mustLoad(t, dir, local+"work\nstate_dir: work-state")
}

func TestClientToken(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("SET_TOKEN", "abc")
	t.Setenv("EMPTY_TOKEN", "")
	for want, c := range map[string]Client{"": {}, "abc": {TokenEnv: "SET_TOKEN"}, "def": {TokenFile: write(t, dir, "t", "\ufeffdef\r\n")}} {
		got, err := c.Token()
		check(t, err)
		equal(t, got, want)
	}
	for text, c := range map[string]Client{
		"EMPTY_TOKEN (token_env) is unset or empty": {TokenEnv: "EMPTY_TOKEN"},
		"no such file": {TokenFile: dir + "/none"},
		"one token":    {TokenFile: write(t, dir, "two", "a\nb\n")},
	} {
		_, err := c.Token()
		wantError(t, err, text)
	}
}

func TestFromFlags(t *testing.T) {
	dir := isolate(t)
	t.Chdir(dir)
	t.Setenv("XDG_STATE_HOME", "/xdg")
	for _, c := range []struct {
		flags Flags
		want  Sandbox
	}{
		{Flags{}, Sandbox{Name: "local", WorkingDir: dir, Local: &Local{}}},
		{Flags{Docker: "web_1", User: "7"}, Sandbox{Name: "web_1", Docker: &Docker{Container: "web_1", User: "7"}}},
		{Flags{SSH: "h.example", User: "u", WorkingDir: "/w", IdentityFile: "k"},
			Sandbox{Name: "h.example", WorkingDir: "/w", SSH: &SSH{Host: "u@h.example", IdentityFile: dir + "/k"}}},
	} {
		got, err := FromFlags(c.flags)
		check(t, err)
		c.want.Lock, c.want.SpawnCheck, c.want.Policy = Locked, SpawnCheckAuto, defaultPolicy()
		c.want.Checkpoints = defaultCheckpoints
		equal(t, got.Sandboxes, []Sandbox{c.want})
		equal(t, got.StateDir, "/xdg/sandgate")
		equal(t, got.Clients[0].Sandboxes, []string{c.want.Name})
	}
	for text, flags := range map[string]Flags{
		"only one of":                      {Docker: "c", SSH: "h"},
		"--identity-file needs --ssh":      {IdentityFile: "k"},
		"--user needs":                     {User: "u"},
		"--working-dir: is required":       {SSH: "h"},
		"--policy: \"nope\"":               {Policy: []string{"nope"}},
		"is not a directory":               {Workspace: "missing"},
		"--workspace: the local workspace": {Workspace: "/"},
	} {
		_, err := FromFlags(flags)
		wantError(t, err, text)
	}
}

func TestPolicyFlagKeepsTheLockMeaningful(t *testing.T) {
	file := write(t, isolate(t), "p.cedar", "")
	for _, c := range [][4]string{ // given, starts, locked, unlocked
		{"merge-locked", Locked, "merge-locked", "merge-unlocked"},
		{"topic-branch", Unlocked, "merge-locked", "topic-branch"},
		{"pull-request", Locked, "pull-request", "pull-request"},
		{"read-only", Locked, "read-only", "read-only"},
	} {
		got, err := FromFlags(Flags{Docker: "c", Policy: []string{c[0], file}})
		check(t, err)
		s := got.Sandboxes[0]
		equal(t, s.Lock, c[1])
		equal(t, s.Policy.Locked, []string{c[2], file})
		equal(t, s.Policy.Unlocked, []string{c[3], file})
	}
}
