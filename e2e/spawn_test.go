package e2e

import (
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"syscall"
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

func TestSpawnCheckLetsProjectsBuild(t *testing.T) {
	withToolchains(t, func(t *testing.T, k kind) {
		s := start(t, k(t), "spawn_check: require")
		s.putProject(t, 3)
		equal(t, "the output", s.sh(t, "make -s -j2 test"), "passed\n")
		equal(t, "the count of denials", s.spawnDenials(), 0)
	})
}

// putProject writes a C library of some files, and a test of it.
func (s *sandbox) putProject(t testing.TB, files int) {
	t.Helper()
	var declarations, sum string
	for i := range files {
		s.put(t, fmt.Sprintf("part%d.c", i), fmt.Sprintf(`#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static int compare(const void *a, const void *b) { return strcmp(a, b); }
int part%d(void) {
	char words[100][12];
	for (int i = 0; i < 100; i++) snprintf(words[i], 12, "%%d", 100 - i);
	qsort(words, 100, 12, compare);
	return atoi(words[0]);
}
`, i))
		declarations += fmt.Sprintf("int part%d(void);\n", i)
		sum += fmt.Sprintf("part%d() + ", i)
	}
	s.put(t, "check.c", fmt.Sprintf("%sint main(void) { return %s0 != %d; }\n", declarations, sum, files))
	s.put(t, "Makefile", `CC = gcc
CFLAGS = -O2
test: check
	./check && echo passed
check: check.o libparts.a
libparts.a: $(patsubst %.c,%.o,$(wildcard part*.c))
	ar rcs $@ $^
`)
}

func TestSpawnCheckFollowsTheLock(t *testing.T) {
	withGit(t, func(t *testing.T, s *sandbox) {
		s.seedRepository(t)
		s.script(t, "pusher.sh", `for n in 1 2 3 4; do
			until test -e go$n; do sleep 0.02; done
			git push -q origin HEAD:refs/heads/topic$n; touch done$n
		done`)
		s.sh(t, "setsid ./pusher.sh >/dev/null 2>&1 &")
		push := func(n string) { s.await(t, "touch go"+n+"; test -e done"+n) }

		s.gateway.cli(t, "unlock", s.name)
		push("1")
		s.gateway.cli(t, "lock", s.name)
		push("2")
		s.gateway.cli(t, "unlock", s.name, "--for", "1h")
		push("3")
		s.gateway.cli(t, "unlock", s.name, "--for", "200ms")
		eventually(t, "it relocks", func() bool { return s.status(t).Lock.State == "locked" })
		push("4")
		equal(t, "the remote", s.remoteRefs(t), "main First commit\ntopic1 First commit\ntopic3 First commit\n")
		eventually(t, "the denials that outlived their call are logged", func() bool { return s.spawnDenials() == 2 })
	})
}

// supervisor is how a script that is the call's own shell finds the runner's first process.
const supervisor = `$(cut -d' ' -f4 /proc/$PPID/stat)`

func TestSpawnCheckWithoutItsSupervisor(t *testing.T) {
	t.Parallel()
	runOn(t, "a killed one fails every spawn", onDocker, func(t *testing.T, s *sandbox) {
		// The worker asks the script to end, and kills it a little later.
		s.bash(t, `trap '' TERM; k=`+supervisor+`; kill -KILL $k
			while test -e /proc/$k/fd/0; do :; done
			touch started; echo $? >code`)
		s.await(t, "test -s code")
		equal(t, "the exit code of touch", s.get(t, "code"), "126\n")
		s.sh(t, "test ! -e started")
	})
	runOn(t, "one that does not confirm a lock is dropped", onDocker, func(t *testing.T, s *sandbox) {
		s.seedRepository(t)
		s.script(t, "push.sh", pushTopic)
		s.gateway.cli(t, "unlock", s.name)
		running := s.stream(t, input{"command": `kill -STOP ` + supervisor + `; echo stopped; ./push.sh`})
		equal(t, "the output", running.next(t).Data, "stopped\n")
		s.gateway.cli(t, "lock", s.name)
		contains(t, "the log", s.gateway.log(), "did not confirm the lock")
		contains(t, "the call's end", running.next(t).Error, "was lost")
		equal(t, "the remote", s.remoteRefs(t), "main First commit\n")
	})
}

// forbidding makes a container in which one system call fails.
func forbidding(call string) kind {
	return func(t testing.TB) *sandbox {
		profile := fmt.Sprintf(`{"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"names": [%q], "action": "SCMP_ACT_ERRNO"}]}`, call)
		return inContainer(t, rig.Tools, "--security-opt", "seccomp="+writeFile(t, rig.Dir(t)+"/seccomp.json", profile))
	}
}

func TestSpawnCheckSettings(t *testing.T) {
	t.Parallel()
	const unknownPush = `git branch topic; git push -q origin "$(git branch --list topic --format='%(refname)')"`
	runOn(t, "auto uses it", onLocal, func(t *testing.T, s *sandbox) {
		s.seedRepository(t)
		s.sh(t, unknownPush)
		contains(t, "the status", s.gateway.cli(t, "status"), "spawn check")
		contains(t, "the status", s.gateway.cli(t, "status", "--json"), `"spawn_check":"active"`)
	}, "lock: unlocked")
	runOn(t, "off", onLocal, func(t *testing.T, s *sandbox) {
		s.seedRepository(t)
		s.bash(t, unknownPush).refused(t, http.StatusForbidden)
		lacks(t, "the status", s.gateway.cli(t, "status"), "spawn check")
		contains(t, "the status", s.gateway.cli(t, "status", "--json"), `"spawn_check":"off"`)
	}, "lock: unlocked", spawnOff)
	runOn(t, "auto says when it cannot", forbidding("seccomp"), func(t *testing.T, s *sandbox) {
		s.seedRepository(t)
		s.bash(t, unknownPush).refused(t, http.StatusForbidden)
		contains(t, "the status", s.gateway.cli(t, "status"), "box: no spawn check: it needs seccomp")
		contains(t, "the log", s.gateway.log(), "the spawn check is off")
	}, "lock: unlocked")
	runOn(t, "require refuses to run without it", forbidding("seccomp"), func(t *testing.T, s *sandbox) {
		s.bash(t, "true").refused(t, http.StatusBadGateway, "spawn_check is require", "seccomp")
	}, "spawn_check: require")
	runOn(t, "it can read through proc", forbidding("process_vm_readv"), func(t *testing.T, s *sandbox) {
		s.script(t, "push.sh", pushMain)
		contains(t, "stderr", s.bash(t, "./push.sh").Error, deniedPush)
	}, "spawn_check: require")
	runOn(t, "log_only reports and allows", onLocal, func(t *testing.T, s *sandbox) {
		s.seedRepository(t)
		s.script(t, "push.sh", pushTopic)
		equal(t, "stderr", s.bash(t, "./push.sh").ok(t).Error, "")
		contains(t, "the remote", s.remoteRefs(t), "topic")
		eventually(t, "it is logged", func() bool { return strings.Contains(s.gateway.log(), "a program started only because") })
	}, "policy: {mode: log_only}")
}

func TestSpawnCheckExplainsSudo(t *testing.T) {
	t.Parallel()
	const standIn = `cp /bin/sh sudo && chmod u+s sudo && ./sudo -c 'grep NoNewPrivs /proc/self/status'`
	runOn(t, "on", onSSH, func(t *testing.T, s *sandbox) {
		r := s.bash(t, standIn).ok(t)
		equal(t, "the output", r.Output, "NoNewPrivs:\t1\n")
		contains(t, "stderr", r.Error, "sandgate: sudo cannot", "spawn_check: off")
	})
	runOn(t, "off", onSSH, func(t *testing.T, s *sandbox) {
		r := s.bash(t, standIn).ok(t)
		equal(t, "all that it wrote", r.Output+r.Error, "NoNewPrivs:\t0\n")
	}, spawnOff)
}

func TestSpawnCheckReadsAnyExec(t *testing.T) {
	t.Parallel()
	runOn(t, "local", onLocal, func(t *testing.T, s *sandbox) {
		s.script(t, "many.sh", `env printf '%s\n' $(seq 100000) "$(printf '%0100000d\377' 0)" | wc -l`)
		equal(t, "the count of arguments", s.sh(t, "./many.sh"), "100001\n")
		s.script(t, "missing.sh", "/nowhere/"+pushMain)
		r := s.bash(t, "./missing.sh")
		equal(t, "the exit code of a missing program", r.ExitCode, 127)
		lacks(t, "stderr", r.Error, "sandgate:")
		s.script(t, "again.sh", "printf partial >&2; for i in 1 2 3; do "+pushMain+" 2>/dev/null; echo $?; done")
		r = s.bash(t, "./again.sh")
		equal(t, "the exit codes", r.Output, "126\n126\n126\n")
		equal(t, "the count of denials in "+r.Error, strings.Count(r.Error, deniedPush), 1)
	})
	runOn(t, "one that is hidden is denied", onDocker, func(t *testing.T, s *sandbox) {
		// Without CAP_SYS_PTRACE, root cannot read another user's process.
		r := s.bash(t, `echo 'other:x:1234:1234::/:/bin/sh' >>/etc/passwd; busybox su other -c 'echo ran'`)
		equal(t, "the output", r.Output, "")
		contains(t, "stderr", r.Error, "denied by spawn_unchecked", "CAP_SYS_PTRACE", "spawn_check: off")
	})
}

func TestSpawnCheckCovers32BitCalls(t *testing.T) {
	t.Parallel()
	if runtime.GOARCH != "amd64" {
		t.Skip("the test program is for amd64")
	}
	rig.Need(t, rig.Program("gcc", "gcc"))
	s := start(t, onLocal(t))
	s.put(t, "old.c", `#include <string.h>
static char words[8][64];
static unsigned pointers[9];
int main(int argc, char **argv) {
	for (int i = 1; i < argc; i++) pointers[i-1] = (unsigned long)strcpy(words[i-1], argv[i]);
	int result;
	__asm__ volatile("int $0x80" : "=a"(result) : "a"(11), "b"(words[0]), "c"(pointers), "d"(0) : "memory");
	return -result;
}`)
	s.sh(t, "gcc -no-pie -o old old.c")
	r := s.bash(t, "./old /bin/echo ran")
	if r.ExitCode == 128+int(syscall.SIGSEGV) {
		rig.Lacks(t, "this kernel serves no 32-bit calls")
	}
	equal(t, "the output", r.Output, "ran\n")
	s.script(t, "push.sh", `./old "$(command -v git)" push origin main`)
	contains(t, "stderr", s.bash(t, "./push.sh").Error, deniedPush)
}

func TestSpawnCheckLetsFileStringsRun(t *testing.T) {
	t.Parallel()
	rule := writeFile(t, rig.Dir(t)+"/editor.cedar", `@id("editor_only") @description("Use the editor.")
forbid (principal, action == Action::"shell:spawn", resource);`)
	atBothDoors(t, onLocal, func(t *testing.T, s *sandbox, door way) {
		path := s.path("d/notes")
		equal(t, "the write", finish(t, door.python(t, pythonWrite(path, "hello\n"))), outcome{})
		equal(t, "the read", finish(t, door.python(t, pythonRead(path))), outcome{stdout: "aGVsbG8K\n"})
		equal(t, "the removal", finish(t, door.python(t, pythonRemove(path))), outcome{})
		doorsDeny(t, "another command", finish(t, door.python(t, "base64 /dev/null")), "editor_only")
	}, "spawn_check: require", fmt.Sprintf("policy: {locked: [merge-locked, %q]}", rule))
}

func TestSpawnCheckKnowsTheClient(t *testing.T) {
	t.Parallel()
	rule := writeFile(t, rig.Dir(t)+"/guest.cedar", `@id("no_guests") @description("Guests may not.")
forbid (principal == Client::"guest", action, resource) when { context has program && context.program == "uname" };`)
	s := onLocal(t)
	s.settings = append(s.settings, fmt.Sprintf("policy: {locked: [merge-locked, %q]}", rule))
	g := serve(t, setup{sandboxes: []*sandbox{s}, clients: []string{"{name: guest, sandboxes: [box]}"}})
	s.script(t, "name.sh", `(env -i setsid /bin/sh -c 'sleep 0.1; u=uname; $u' &) | cat`)
	equal(t, "the agent's output", s.sh(t, "./name.sh"), "Linux\n")
	r := g.request(t, "guest", "POST", s.route("sandbox_bash"), input{"command": "./name.sh"}.reader(t))
	equal(t, "the guest's output", r.Output, "")
	contains(t, "the guest's stderr", r.Error, "sandgate: denied by no_guests: Guests may not.")
}
