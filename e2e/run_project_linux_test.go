package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

// A laptop is a user's home, with its projects, and the state of the user's runs.
type laptop struct {
	home string
	env  []string
}

// newLaptop shares only the built runner with the other tests.
func newLaptop(t *testing.T) *laptop {
	home := rig.Dir(t)
	return &laptop{home: home, env: []string{"HOME=" + home, "XDG_CACHE_HOME=" + filepath.Join(shared.dir, ".cache")}}
}

func (l *laptop) sandgate(t *testing.T, dir string, args ...string) *exec.Cmd {
	cmd := sandgate(t, args...)
	cmd.Dir, cmd.Env = filepath.Join(l.home, dir), append(cmd.Env, l.env...)
	noError(t, os.MkdirAll(cmd.Dir, 0o755))
	return cmd
}

// output runs a command that must succeed.
func (l *laptop) output(t *testing.T, dir string, args ...string) string {
	t.Helper()
	got := finish(t, l.sandgate(t, dir, args...))
	if got.code != 0 {
		t.Fatalf("sandgate %q: exit code %d\n%s%s", args, got.code, got.stdout, got.stderr)
	}
	return got.stdout
}

// install writes an executable file, or a symlink for content such as "-> TARGET".
func (l *laptop) install(t *testing.T, name, content string) {
	t.Helper()
	path := filepath.Join(l.home, name)
	noError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	if target, isLink := strings.CutPrefix(content, "-> "); isLink {
		noError(t, os.Symlink(target, path))
	} else {
		noError(t, os.WriteFile(path, []byte(content), 0o755))
	}
}

// keepRunning starts a run whose program has mark among its arguments, and lasts until end is called.
func (l *laptop) keepRunning(t *testing.T, dir, mark string, flags ...string) (end func()) {
	t.Helper()
	cmd := l.sandgate(t, dir, append(append([]string{"run"}, flags...), "--", "sh", "-c", "touch started; cat", mark)...)
	cmd.Stderr = t.Output()
	stdin, err := cmd.StdinPipe()
	noError(t, err)
	noError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	eventually(t, "the program starts", func() bool {
		_, err := os.Stat(filepath.Join(cmd.Dir, "started"))
		return err == nil
	})
	return func() {
		noError(t, stdin.Close())
		noError(t, cmd.Wait())
	}
}

func TestRunsAreFoundFromTheirDirectories(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	file := writeFile(t, filepath.Join(l.home, "sandgate.yaml"),
		"state_dir: state\nlisten: {http: '127.0.0.1:0'}\nsandboxes: [{name: box, working_dir: filed, local: {}}]\n")
	ends := []func(){
		l.keepRunning(t, "one/app", "first-mark"),
		l.keepRunning(t, "two/app", "second-mark"),
		l.keepRunning(t, "filed", "third-mark", "--config", file),
	}

	again := finish(t, l.sandgate(t, "one/app", "run", "--", "true"))
	equal(t, "the exit code of a second run", again.code, 125)
	contains(t, "its error", again.stderr, "another sandgate run", "one/app", "worktree")

	l.output(t, "one/app/src/deep", "unlock", "local")
	contains(t, "the first status", l.output(t, "one/app", "status"), "one/app", "unlocked")
	second := l.output(t, "two/app", "status")
	contains(t, "the second status", second, "two/app")
	lacks(t, "the second status", second, "unlocked")
	contains(t, "the unlock", l.output(t, "filed/src", "unlock", "box"), "box is unlocked")
	contains(t, "the error elsewhere", finish(t, l.sandgate(t, "other", "status")).stderr, "no gateway is running", "one/app", "two/app", "filed")

	tokens, _ := filepath.Glob(filepath.Join(l.home, ".local/state/sandgate/runs/*/tokens/operator"))
	equal(t, "the number of operator tokens", len(tokens), 2)
	read := finish(t, l.sandgate(t, "two/app", append([]string{"exec", "local", "--", "cat"}, tokens...)...))
	equal(t, "what a sandbox reads of them", read.stdout, "")
	contains(t, "the reason", read.stderr, "No such file")

	for _, end := range ends {
		end()
	}
	contains(t, "the error afterwards", finish(t, l.sandgate(t, "one/app", "status")).stderr, "no gateway is running")
	record := l.output(t, "one/app/src", "audit")
	contains(t, "the first record", record, "first-mark")
	lacks(t, "the first record", record, "second-mark")
	contains(t, "the third record", l.output(t, "filed", "audit"), "third-mark")
}

func TestRunKeepsAHomeForEachProject(t *testing.T) {
	t.Parallel()
	container := func(image rig.Image, flags ...string) func(*testing.T, *laptop) []string {
		return func(t *testing.T, l *laptop) []string {
			l.env = append(l.env, "DOCKER_HOST="+engine(t).Host)
			return []string{"--docker", engine(t).Run(t, image, flags...)}
		}
	}
	for name, prepare := range map[string]func(*testing.T, *laptop) []string{
		"local":                func(*testing.T, *laptop) []string { return nil },
		"unconfined":           func(*testing.T, *laptop) []string { return []string{"--unconfined"} },
		"docker":               container(rig.Tools),
		"docker, with no home": container(rig.Tools, "--user", "1234:1234"),
		"ssh": func(t *testing.T, l *laptop) []string {
			sshd := rig.NewSSHD(t)
			writeFile(t, filepath.Join(sshd.User.Home, ".gitconfig"), "")
			// ssh ignores HOME, so a wrapper keeps it to this user's files.
			ssh, err := exec.LookPath("ssh")
			noError(t, err)
			l.install(t, "bin/ssh", fmt.Sprintf("#!/bin/sh\nexec %s -F /dev/null -p %d -o UserKnownHostsFile=%s/known_hosts \"$@\"\n", ssh, sshd.Port, l.home))
			l.env = append(l.env, "PATH="+l.home+"/bin:"+os.Getenv("PATH"))
			return []string{"--ssh", sshd.User.Name + "@127.0.0.1", "--identity-file", sshd.IdentityFile, "--working-dir", sshd.User.Home}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLaptop(t)
			l.install(t, ".gitconfig", "[user]\nname = Pat Doe\n")
			flags := append([]string{"run"}, prepare(t, l)...)
			in := func(dir, script string) string {
				t.Helper()
				return l.output(t, dir, append(flags, "--", "sh", "-c", script)...)
			}
			equal(t, "the name in commits", in("app", "test ! -e ~/.gitconfig && touch ~/history && git config user.name"), "Pat Doe\n")
			lacks(t, "another project's home", in("other", "ls ~"), "history")
			contains(t, "the next run's home", in("app", "ls ~"), "history")
		})
	}
}

func TestRunFindsAProgramWhereItIsInstalled(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	private := []string{".ssh/id_ed25519", ".npmrc", ".nvm/.npmrc", ".agent/credentials.json", ".local/share/keyrings/login", "Downloads/taxes"}
	for _, name := range private {
		l.install(t, name, "private\n")
	}
	report := "cd; cat " + strings.Join(private, " ") + " 2>/dev/null; echo works\n"
	const node = ".nvm/versions/node/v22"
	for name, content := range map[string]string{
		node + "/bin/runtime":                         "#!/bin/sh\nexec sh \"$@\"\n",
		node + "/bin/from-nvm":                        "-> ../lib/node_modules/agent/cli",
		node + "/lib/node_modules/agent/cli":          "#!/usr/bin/env runtime\n. ~/" + node + "/lib/node_modules/dependency/index\n",
		node + "/lib/node_modules/dependency/index":   report,
		".local/bin/linked":                           "-> ../share/linked/versions/2.0",
		".local/share/linked/versions/2.0":            "#!" + l.home + "/interpreters/bin/own\n" + report,
		"interpreters/bin/own":                        "-> /bin/sh",
		".local/bin/wrapped":                          "#!/bin/sh\nexec runtime \"$HOME/.agent/local/node_modules/agent/cli\" --key ~/.agent/key \"$@\"\n",
		".agent/local/node_modules/agent/cli":         ". ~/.agent/local/node_modules/dependency/index\n",
		".agent/local/node_modules/dependency/index":  "cat \"$2\" 2>/dev/null; " + report,
		"Downloads/my agent":                          "#!/bin/sh\n" + report,
		".npm-global/bin/off-path":                    "-> ../lib/node_modules/off-path/cli",
		".npm-global/lib/node_modules/off-path/cli":   "#!/bin/sh\n. ~/.npm-global/lib/node_modules/off-path/index\n",
		".npm-global/lib/node_modules/off-path/index": report,
		"app/planted":                                 "-> ../Downloads/taxes",
	} {
		l.install(t, name, content)
	}
	writeFile(t, filepath.Join(l.home, ".agent/key"), "private\n")
	l.env = append(l.env, fmt.Sprintf("PATH=%s/%s/bin:%[1]s/.local/bin:%[3]s", l.home, node, os.Getenv("PATH")))
	for _, program := range []string{"from-nvm", "linked", "wrapped", "../Downloads/my agent", l.home + "/.npm-global/bin/off-path"} {
		equal(t, "the output of "+program, l.output(t, "app", "run", "--", program), "works\n")
	}
	equal(t, "the exit code for a link out of the workspace", finish(t, l.sandgate(t, "app", "run", "--", "./planted")).code, 127)
}

func TestRunFromASubdirectoryHasTheWholeCheckout(t *testing.T) {
	t.Parallel()
	s := localSite(t)
	succeed(t, scriptIn(s.dir, "git init -q && mkdir -p src/deep && echo top >README"))
	s.dir += "/src/deep"
	equal(t, "the outcome", finish(t, s.run(t, "sh", "-c", "pwd; cat ../../README; git status --short")), outcome{stdout: s.dir + "\ntop\n?? ../../README\n"})
	equal(t, "the commit", finish(t, s.run(t, "sh", "-c", "git -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m Work")), outcome{})
	equal(t, "the user's log", succeed(t, scriptIn(s.dir, "git log --format=%s")), "Work\n")
}
