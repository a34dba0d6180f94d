package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sandgate/sandgate/policy"
)

const oneBox = "sandboxes:\n  - name: box\n    docker: {container: c}\n"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %#v\nwant %#v", got, want)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v\nwant one with %q", err, text)
	}
}

// isolate gives the test its own home and no overrides, and returns a directory for its files.
func isolate(t *testing.T) string {
	t.Helper()
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "SANDGATE_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_STATE_HOME", "")
	return t.TempDir()
}

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func mustLoad(t *testing.T, dir, text string) *Config {
	t.Helper()
	c, err := Load(write(t, dir, "c.yaml", text))
	check(t, err)
	return c
}

func TestSamplesLoadAndCompile(t *testing.T) {
	isolate(t)
	files, err := filepath.Glob("../../configs/*.yaml")
	check(t, err)
	if len(files) == 0 {
		t.Fatal("found no samples")
	}
	for _, file := range files {
		c, err := Load(file)
		check(t, err)
		for _, s := range c.Sandboxes {
			for _, locked := range []bool{true, false} {
				rules, err := s.Policy.Rules(locked)
				check(t, err)
				_, err = policy.Compile(rules)
				check(t, err)
			}
		}
	}
}

func TestDefaults(t *testing.T) {
	dir := isolate(t)
	equal(t, mustLoad(t, dir, oneBox), &Config{
		File:     dir + "/c.yaml",
		Private:  []string{dir + "/c.yaml", os.Getenv("HOME") + "/.local/state/sandgate"},
		StateDir: os.Getenv("HOME") + "/.local/state/sandgate",
		Listen:   Listen{HTTP: "127.0.0.1:7420"},
		Clients:  []Client{{Name: "agent", Sandboxes: []string{"box"}}, {Name: "operator", Operator: true}},
		Policy:   defaultPolicy(),
		Limits: Limits{MaxBodyBytes: 64 << 20, MaxOutputChars: 30_000, MaxSandboxesPerClient: 32, JobTimeout: time.Hour, JobBufferBytes: 1 << 20, MaxJobs: 16, DetachGrace: 10 * time.Minute, SessionIdle: 8 * time.Hour, MaxSessions: 64,
			MaxConcurrentCalls: 1024, MaxCallsPerSecond: 20_000, DrainTime: 30 * time.Second, ApprovalWait: 45 * time.Second, ApprovalTTL: time.Hour},
		Audit:     Audit{MaxFileBytes: 64 << 20, MaxFiles: 16, KeepFor: 7 * 24 * time.Hour},
		Log:       Log{Format: "text", Level: "info"},
		Sandboxes: []Sandbox{{Name: "box", Common: Common{Lock: Locked, SpawnCheck: SpawnCheckAuto, Checkpoints: defaultCheckpoints, Policy: defaultPolicy()}, Docker: &Docker{Container: "c"}}},
	})
}

func TestOtherSpellingsMeanTheSame(t *testing.T) {
	dir := isolate(t)
	want := mustLoad(t, dir, oneBox)
	for _, text := range []string{
		"\ufeff" + strings.ReplaceAll(oneBox, "\n", "\r\n"),
		"\xff\xfe" + strings.Join(strings.Split(oneBox, ""), "\x00") + "\x00",
		"---\n" + oneBox + "---\n",
		"listen:\nclients:\npolicy:\n  mode:\n" + oneBox + "    policy:\n    env:\n",
		`{"sandboxes": [{"name": "box", "docker": {"container": "c"}}]}`,
		"sandboxes:\n  - <<: {name: other, docker: {container: c}}\n    name: box\n",
	} {
		equal(t, mustLoad(t, dir, text), want)
	}
}

func TestValues(t *testing.T) {
	dir := isolate(t)
	c := mustLoad(t, dir, `
state_dir: ./state
listen: {http: "127.0.0.1:0"}
sandboxes:
  - {name: My.Box, env: &env ["Mixed=a,b=c"], max_timeout: 90s, shell: "bash -O 'a; b' $X", docker: {container: c, user: 1000}}
  - {name: host, env: *env, working_dir: /w/, ssh: {host: u@h, identity_file: ~/key, ssh_options: [ProxyCommand=x], allow_unsafe_ssh_options: true}}
  - name: here
    working_dir: work
    local:
`)
	box, host, here := c.Sandboxes[0], c.Sandboxes[1], c.Sandboxes[2]
	argv, err := box.ShellArgv()
	check(t, err)
	equal(t, argv, []string{"bash", "-O", "a; b", "$X"})
	equal(t, box.MaxTimeout, 90*time.Second)
	equal(t, host.Env, []string{"Mixed=a,b=c"})
	equal(t, []string{c.StateDir, box.Name, box.Docker.User, host.WorkingDir, host.SSH.IdentityFile, here.WorkingDir},
		[]string{dir + "/state", "My.Box", "1000", "/w", os.Getenv("HOME") + "/key", dir + "/work"})
	equal(t, here.Local, &Local{})
	if len(c.Warnings) != 1 || !strings.Contains(c.Warnings[0], "allow_unsafe_ssh_options") {
		t.Errorf("warnings = %q", c.Warnings)
	}
}

func TestProblemsAreNamedWithTheirPlace(t *testing.T) {
	dir := isolate(t)
	ssh := func(keys string) string { return "sandboxes: [{name: a, working_dir: /w, ssh: {" + keys + "}}]" }
	for _, c := range [][2]string{
		{"", "empty"},
		{"- a", "must be a mapping"},
		{"listen: {}", "sandboxes: list at least one"},
		{"a: &a {<<: *a}", "contains itself"},
		{oneBox + "---\nlisten: {}", "second YAML document"},
		{oneBox + "\tlock: locked", "indent with spaces"},
		{oneBox + "    name: again", `line 4: mapping key "name" already defined at line 2`},
		{oneBox + "    workdir:", "c.yaml:4: sandboxes[0].workdir: unknown key; choose from name, working_dir"},
		{oneBox + "    Lock: locked", "sandboxes[0].Lock: unknown key; did you mean lock?"},
		{oneBox + "listen.http: a:1", "listen.http: unknown key"},
		{oneBox + "    spawn_check: always", `sandboxes[0].spawn_check: "always" is not one of auto, require, off`},
		{oneBox + "    lock: open", `c.yaml:4: sandboxes[0].lock: "open" is not one of locked, unlocked`},
		{oneBox + "    env: {A: b}", "env: must be a list"},
		{oneBox + "    env: [1A=b]", "env[0]: "},
		{oneBox + "    env: [A=1, A=2]", `env[1]: duplicate "A"`},
		{oneBox + "    pass_env: [A=1]", "bare variable name"},
		{oneBox + "    writable: [~]", "empty list item"},
		{oneBox + "    working_dir: ~/w", "must be absolute"},
		{oneBox + "    max_timeout: 600", "duration with a unit"},
		{oneBox + "    shell: bash; rm x", "must be one program"},
		{oneBox + "    shell: 2>/dev/null bash", "must be one program"},
		{oneBox + "    shell: bash 'x", "check its quotes"},
		{oneBox + "    local: {}", "has docker and local"},
		{oneBox + "  - name: BOX", `c.yaml:4: sandboxes[1].name: duplicate "box": sandboxes[0].name`},
		{oneBox + "  - name: ../x", "not a valid name"},
		{oneBox + "  - name: x", "needs one of docker, ssh and local"},
		{oneBox + "  - {name: x, docker: null}", "sandboxes[1].docker: is empty: give its container"},
		{oneBox + "  - {name: x, ssh: null}", "sandboxes[1].ssh: is empty: give its host"},
		{oneBox + "state_dir: $HOME/x", "not expanded"},
		{oneBox + "listen: {http: localhost}", "HOST:PORT"},
		{oneBox + "listen: {tls_cert: c}", "needs tls_key"},
		{oneBox + "listen: {allowed_origins: [app.example]}", "not an origin"},
		{oneBox + "limits: {max_output_chars: 0}", "above 0"},
		{oneBox + "clients: [{name: a, operator: yes}]", "must be true or false"},
		{oneBox + "clients: [{name: a, sandboxes: [bx]}]", `clients[0].sandboxes[0]: no sandbox is named "bx"`},
		{oneBox + "clients: [{name: a, token_env: T, token_file: t}]", "not both"},
		{oneBox + "clients: [{name: a, token_env: T}, {name: b, token_env: T}]", `duplicate "T"`},
		{oneBox + "policy: {locked: [merge-lockd]}", `policy.locked[0]: "merge-lockd" is not a built-in`},
		{oneBox + "policy: {locked: []}", "deny every command"},
		{oneBox + "policy: {protected_branches: [1.10]}", "put it in quotes"},
		{oneBox + "policy: {protected_branches: [main\u00a0]}", "would protect no branch"},
		{oneBox + "policy: {disable_rules: [forbid_git_merg]}", "did you mean forbid_git_merge?"},
		{oneBox + "policy: {wrappers: [{operands: 1}]}", "wrappers[0].command: no program"},
		{"sandboxes: [{name: a, ssh: {host: h}}]", "working_dir: is required for ssh"},
		{ssh("host: -oProxyCommand=x"), "ssh.host: "},
		{ssh("host: h, port: '22'"), "port: must be a whole number"},
		{ssh("host: h, port: 022"), "in decimal"},
		{ssh("host: h, port: 70000"), "not a port"},
		{ssh("host: h, ssh_options: [proxycommand x]"), "ProxyCommand"},
	} {
		_, err := Load(write(t, dir, "c.yaml", c[0]))
		wantError(t, err, c[1])
	}
}

func TestOverrides(t *testing.T) {
	dir := isolate(t)
	t.Chdir(t.TempDir())
	for name, value := range map[string]string{
		"STATE_DIR": "s", "LISTEN_HTTP": "[::1]:0", "POLICY_MODE": "log_only", "LIMITS_MAX_OUTPUT_CHARS": "99",
		"URL": "u", "TOKEN": "t", "SANDBOX": "b", "SANDBOXES_0_SSH_ALLOW_UNSAFE_SSH_OPTIONS": "true",
	} {
		t.Setenv("SANDGATE_"+name, value)
	}
	c := mustLoad(t, dir, "state_dir: x\nlisten: {http: 'a:1', allowed_origins: ['https://a']}\nsandboxes: [{name: a, working_dir: /w, ssh: {host: h}}]")
	equal(t, c.StateDir, os.Getenv("PWD")+"/s")
	equal(t, c.Listen, Listen{HTTP: "[::1]:0", AllowedOrigins: []string{"https://a"}})
	equal(t, c.Limits.MaxOutputChars, 99)
	equal(t, c.Sandboxes[0].Policy.Mode, ModeLogOnly)
	equal(t, c.Sandboxes[0].SSH.AllowUnsafeSSHOptions, false)
	equal(t, c.Warnings, []string{
		"SANDGATE_SANDBOXES_0_SSH_ALLOW_UNSAFE_SSH_OPTIONS is ignored: it names no single-valued key outside a list",
		"SANDGATE_POLICY_MODE: log_only denies nothing: every command runs",
	})
	t.Setenv("SANDGATE_LIMITS_MAX_OUTPUT_CHARS", "many")
	_, err := Load(c.File)
	wantError(t, err, "SANDGATE_LIMITS_MAX_OUTPUT_CHARS: must be a whole number")
}
