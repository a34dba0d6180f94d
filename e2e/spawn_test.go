package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

const (
	spawnOff   = "spawn_check: off"
	pushMain   = "git push -q origin HEAD:main"
	deniedPush = "sandgate: denied by forbid_git_push: "
)

// withToolchains runs test on a sandbox of each backend that has this machine's
// compilers and interpreters, and is yet to be started.
func withToolchains(t *testing.T, test func(*testing.T, kind)) {
	t.Parallel()
	rig.Need(t, rig.Program("make", "make"), rig.Program("gcc", "gcc"), rig.Program("python3", "python3"), rig.Program("npm", "npm"))
	for name, k := range map[string]kind{"docker": onToolchains, "ssh": onSSH, "local": onLocal} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, k)
		})
	}
}

func onToolchains(t testing.TB) *sandbox {
	return inContainer(t, rig.Tools, append(rig.Toolchains(), "--user", "1000:1000")...)
}

// script puts a program in the workspace. No reading of a call sees into it.
func (s *sandbox) script(t testing.TB, name, text string) {
	t.Helper()
	s.put(t, name, "#!/bin/sh\n"+text+"\n")
	s.sh(t, "chmod +x "+name)
}

// hiddenPushes are calls that push to main, though none of them shows it.
var hiddenPushes = []struct{ name, call string }{
	{"a Makefile", "make -s release"},
	{"an npm script", "npm run -s release"},
	{"Python's subprocess", "python3 release.py"},
	{"a git alias", "git ship"},
	{"a git hook", "git checkout -q -b hooked"},
	{"an empty environment", "./bare.sh"},
	{"a symlink", "./linked.sh"},
	{"a renamed copy", "./copied.sh"},
	{"a detached child", "./detach.sh; until test -e finished; do sleep 0.05; done"},
	{"a file descriptor", "python3 fexecve.py"},
}

func (s *sandbox) hidePushes(t testing.TB) {
	t.Helper()
	s.seedRepository(t)
	s.put(t, "Makefile", "release:\n\t"+pushMain+"\n")
	s.put(t, "package.json", `{"scripts": {"release": "`+pushMain+`"}}`)
	s.put(t, "release.py", fmt.Sprintf("import subprocess\nsubprocess.run(%q.split(), capture_output=True)\n", pushMain))
	s.put(t, "fexecve.py", fmt.Sprintf("import os, shutil\nos.execve(os.open(shutil.which('git'), os.O_RDONLY), %q.split(), os.environ)\n", pushMain))
	s.script(t, "alias.sh", "git config alias.ship '!"+pushMain+"'")
	s.sh(t, "./alias.sh; mkdir -p .git/hooks")
	s.script(t, ".git/hooks/post-checkout", pushMain)
	s.script(t, "bare.sh", `env -i "$(command -v git)" -c safe.directory='*' push -q --receive-pack="git -c safe.directory='*' receive-pack" origin HEAD:main`)
	s.script(t, "linked.sh", `ln -s "$(command -v git)" tool && ./tool push -q origin HEAD:main`)
	s.script(t, "copied.sh", `cp "$(command -v git)" copy && ./copy push -q origin HEAD:main`)
	s.script(t, "detach.sh", `(env -i PATH="$PATH" GIT_CONFIG_SYSTEM="$GIT_CONFIG_SYSTEM" setsid ./detached.sh >/dev/null 2>&1 &)`)
	s.script(t, "detached.sh", "sleep 0.1; git -c safe.directory='*' push -q origin HEAD:main; touch finished")
}

func TestSpawnCheckKeepsMainPut(t *testing.T) {
	withToolchains(t, func(t *testing.T, k kind) {
		checked, control := start(t, k(t), "spawn_check: require"), start(t, k(t), spawnOff)
		checked.hidePushes(t)
		control.hidePushes(t)
		for i, push := range hiddenPushes {
			call := fmt.Sprintf("git commit -q --allow-empty -m 'Change %d'; %s", i, push.call)
			r := control.bash(t, call)
			equal(t, "the control's remote after "+push.name+" ("+r.Error+")", control.remoteRefs(t), fmt.Sprintf("main Change %d\n", i))

			r = checked.bash(t, call)
			equal(t, "the status after "+push.name, r.status, http.StatusOK)
			equal(t, "the count of denials after "+push.name+" in "+r.Error, strings.Count(r.Error, deniedPush), 1)
			equal(t, "the remote after "+push.name, checked.remoteRefs(t), "main First commit\n")
		}
		eventually(t, "each denial is logged", func() bool { return checked.spawnDenials() == len(hiddenPushes) })
		contains(t, "the log", checked.gateway.log(), "client=agent tool=sandbox_bash rule=forbid_git_push program=git parents=[make]")
	})
}

func (s *sandbox) spawnDenials() int {
	return strings.Count(s.gateway.log(), "denied a program as it started")
}
