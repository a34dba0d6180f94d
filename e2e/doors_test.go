package e2e

import (
	"archive/tar"
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sandgate/sandgate/internal/rig"
)

// doorsDeny checks that a rule stopped a command before it wrote anything.
func doorsDeny(t *testing.T, what string, got outcome, rule string) {
	t.Helper()
	if got.code != 126 || got.stdout != "" || !strings.HasPrefix(got.stderr, "sandgate: denied by "+rule) {
		t.Errorf("%s gave %s, want 126 and a denial by %q", what, brief(got), rule)
	}
}

func TestDoorsMatchDirectCalls(t *testing.T) {
	execute := func(script string) sdkCall { return sdkCall{Method: "execute", Text: script} }
	calls := []sdkCall{
		execute("printf out; printf err >&2; exit 42"),
		execute("pwd; id -u"),
		execute("seq 100000; seq 50000 >&2"),
		execute(`printf 'é\r\n\t\033[0m\0'`),
		execute("yes | head -n 2"),
		execute("cat <<'END'\n$a 'b'\nEND"),
		execute("sh -c 'exit 255'"),
		execute("ls missing"),
		execute("no-such-program"),
		execute("cd missing"),
		execute(`echo 'a\nb' {1,2}`),
		execute("false\necho $? # comment"),
		{Method: "execute", Text: `echo "$PWD $A"`, Options: sdkOptions{Cwd: "/tmp", Env: map[string]string{"A": "it's"}}},
		{Method: "executeCode", Language: "bash", Text: "echo $0 $#\nno-such-program\nexit 7"},
		{Method: "executeCode", Language: "no-such-language", Text: ""},
		{Method: "writeFile", Path: "d/a", Content: []byte("one\n")},
		execute("stat -c '%a %u %s' d/a; chmod 750 d/a"),
		{Method: "writeFile", Path: "d/a", Content: []byte("three\n")},
		execute("stat -c '%a %u %s' d/a"),
		{Method: "writeFile", Path: "d"},
		{Method: "writeFile", Path: "d/a/b"},
		{Method: "readFile", Path: "d/a"},
		{Method: "readFile", Path: "d"},
		{Method: "readFile", Path: "missing"},
		{Method: "listFiles", Path: "d"},
		{Method: "listFiles", Path: "missing"},
		{Method: "removeFile", Path: "d"},
		{Method: "removeFile", Path: "d/a"},
		{Method: "removeFile", Path: "d/a"},
		execute("rmdir d"),
	}
	toContainerAndHost(t, func(t *testing.T, k kind) {
		w := serveWays(t, k(t))
		direct, door := w.direct.sdk(t), w.twin.sdk(t)
		var want []sdkAnswer
		for _, call := range calls {
			want = append(want, direct.try(t, call))
		}
		equal(t, "the first direct result", want[0].outcome(), outcome{"out", "err", 42})
		for i, call := range calls {
			equal(t, call.Method+" "+call.Text+call.Path, fmt.Sprintf("%+v", door.try(t, call)), fmt.Sprintf("%+v", want[i]))
		}
	})
}

func TestDoorsJudgeWrites(t *testing.T) {
	t.Parallel()
	atBothDoors(t, onDocker, func(t *testing.T, s *sandbox, door way) {
		engine(t).CLI(t, "exec", "-w", s.dir, s.container, "sh", "-c",
			"echo A=1 >.env; echo kept >/etc/kept; ln -s .env link; ln -s new.pem dangling; ln -s /etc out")
		c := door.sdk(t)
		for path, rule := range map[string]string{
			".env": "forbid_secret_write", s.path("sub/../.env"): "forbid_secret_write",
			"link": "forbid_secret_write", "dangling": "forbid_secret_write", "keys/id_ed25519": "forbid_secret_write",
			"/etc/kept": "outside_writable", "../etc/new/file": "outside_writable", "out/kept": "outside_writable",
		} {
			doorsDeny(t, "Python's write to "+path, finish(t, door.python(t, pythonWrite(path, "x"))), rule)
			contains(t, "the error for "+path, c.try(t, sdkCall{Method: "writeFile", Path: path, Content: []byte("x")}).Error, "sandgate: denied by "+rule)
		}
		doorsDeny(t, "Python's remove", finish(t, door.python(t, pythonRemove("/etc/kept"))), "outside_writable")
		contains(t, "the error of a remove", c.try(t, sdkCall{Method: "removeFile", Path: "out/kept"}).Error, "denied by outside_writable")
		equal(t, "the files", s.sh(t, "cat .env /etc/kept; for f in new.pem keys /etc/new; do test ! -e $f || echo $f; done"), "A=1\nkept\n")

		for _, path := range []string{".env.example", "/tmp/scratch", "/opt/cache/a"} {
			c.do(t, sdkCall{Method: "writeFile", Path: path, Content: []byte("x")})
			equal(t, path, s.get(t, path), "x")
		}
	}, "writable: [/opt/cache]")
}

// SshSandbox takes any working_dir that cd does, and serve may print ".".
func TestDoorsJudgeWritesFromARelativeDirectory(t *testing.T) {
	t.Parallel()
	s := onLocal(t)
	door, outside := serveWays(t, s).sshDoor, rig.Dir(t)+"/file"
	s.sh(t, "mkdir sub && ln -s .env link && ln -s ../.env sub/link")
	for _, door.SSH.WorkingDir = range []string{".", "sub", "./sub/"} {
		from := " from " + door.SSH.WorkingDir
		doorsDeny(t, "a write through a link"+from, finish(t, door.python(t, pythonWrite("link", "x"))), "forbid_secret_write")
		doorsDeny(t, "a write outside"+from, finish(t, door.python(t, pythonWrite(outside, "x"))), "outside_writable")
		equal(t, "a write"+from, finish(t, door.python(t, pythonWrite("notes", from))), outcome{})
		equal(t, "the file", s.get(t, door.SSH.WorkingDir+"/notes"), from)
	}
}

func TestDoorsTellCodeFromContent(t *testing.T) {
	const script = "touch ran\ngit push origin main\n"
	t.Parallel()
	atBothDoors(t, onLocal, func(t *testing.T, s *sandbox, door way) {
		s.seedRepository(t)
		c := door.sdk(t)
		doorsDeny(t, "execute", c.execute(t, script), "forbid_git_push")
		for _, language := range []string{"sh", "bash"} {
			doorsDeny(t, language+" code", c.executeCode(t, language, script), "forbid_git_push")
			doorsDeny(t, "Python's "+language+" code", finish(t, door.python(t, pythonCode(language, script), "A=b c")), "forbid_git_push")
		}
		doorsDeny(t, "a command after a write", finish(t, door.python(t, pythonWrite("ran", "x")+"\ngit push origin main")), "forbid_git_push")
		s.sh(t, "test ! -e ran")

		c.do(t, sdkCall{Method: "writeFile", Path: "release.sh", Content: []byte(script)})
		equal(t, "Python's write", finish(t, door.python(t, pythonWrite("git push", script))), outcome{})
		equal(t, "the files", s.get(t, "release.sh")+s.get(t, "git push"), script+script)
		equal(t, "code that is not shell", c.executeCode(t, "cat", script), outcome{stdout: script})
	})
}

func TestDoorsUnderReadOnly(t *testing.T) {
	t.Parallel()
	atBothDoors(t, onLocal, func(t *testing.T, s *sandbox, door way) {
		noError(t, os.Mkdir(s.path("d"), 0o755))
		c := door.sdk(t)
		for _, name := range []string{"notes", "it's here"} {
			path := writeFile(t, s.path("d/"+name), "hello\n")
			equal(t, name, string(c.do(t, sdkCall{Method: "readFile", Path: path}).Value.Content), "hello\n")
			for _, script := range []string{pythonRead(path), pythonOldRead(path)} {
				equal(t, script, finish(t, door.python(t, script)), outcome{stdout: "aGVsbG8K\n"})
			}
		}
		equal(t, "the listing", fmt.Sprint(c.do(t, sdkCall{Method: "listFiles", Path: "d"}).Value.Entries), "[{it's here false} {notes false}]")
		equal(t, "Python's listing", finish(t, door.python(t, pythonList(s.path("d")))), outcome{stdout: "./\n../\nit's here\nnotes\n"})
		equal(t, "Python's read of a missing file", finish(t, door.python(t, pythonRead("no/such"))), outcome{code: 77})
		view := sdkStep{"sandbox_file_editor", input{"command": "view", "path": s.dir}}
		contains(t, "the editor's view", fmt.Sprint(c.do(t, sdkCall{Method: "agent", Steps: []sdkStep{view}}).Value.Seen), "notes")

		for _, script := range []string{pythonWrite("d/notes", "x"), pythonRemove("d/notes"), pythonCode("sh", "rm d/notes"), pythonList("d") + "; rm d/notes"} {
			doorsDeny(t, script, finish(t, door.python(t, script)), "default_deny")
		}
		for _, method := range []string{"writeFile", "removeFile"} {
			contains(t, method+"'s error", c.try(t, sdkCall{Method: method, Path: "d/notes"}).Error, "denied by default_deny")
		}
		equal(t, "the file", s.get(t, "d/notes"), "hello\n")
	}, "policy: {locked: [read-only]}")
}

func TestDoorsJudgeScriptsOnStdin(t *testing.T) {
	t.Parallel()
	atBothDoors(t, onLocal, func(t *testing.T, s *sandbox, door way) {
		s.seedRepository(t)
		// The push comes long after the first packet.
		script := "touch ran\n" + strings.Repeat("# a comment\n", 20000) + "git push origin main\n"
		for _, line := range []string{"sh", "bash", "/bin/bash -s -- a", "bash -eu", "env A=1 bash"} {
			argv := strings.Fields(line)
			doorsDeny(t, line, door.feed(t, script, argv...), "forbid_git_push")
			equal(t, line, door.feed(t, "echo out\necho err >&2\nexit 3\n", argv...), outcome{"out\n", "err\n", 3})
		}
		doorsDeny(t, "a shell after cd", door.feed(t, script, "sh", "-c", "cd . && bash"), "forbid_git_push")
		s.sh(t, "test ! -e ran")
		equal(t, "the arguments", door.feed(t, `echo "$2"`, "bash", "-s", "a", "b c"), outcome{stdout: "b c\n"})
		equal(t, "the script as data", door.feed(t, script, "sh", "-c", "cat >copy"), outcome{})
		equal(t, "the copy", s.get(t, "copy"), script)
	})
}

func TestDoorsStreamDataOnStdin(t *testing.T) {
	t.Parallel()
	atBothDoors(t, onLocal, func(t *testing.T, s *sandbox, door way) {
		noise := strandsNoise(8 << 20)
		var archive strings.Builder
		w := tar.NewWriter(&archive)
		noError(t, w.WriteHeader(&tar.Header{Name: "noise", Mode: 0o644, Size: int64(len(noise))}))
		_, err := w.Write(noise)
		noError(t, err)
		noError(t, w.Close())
		equal(t, "tar", door.feed(t, archive.String(), "tar", "-xf", "-"), outcome{})
		equal(t, "the file", door.feed(t, "", "cat", "noise"), outcome{stdout: string(noise)})

		// Each line comes back while stdin is still open.
		cmd := door.interactive(t, "sh", "-c", "cat; echo end")
		stdin, err := cmd.StdinPipe()
		noError(t, err)
		stdout, err := cmd.StdoutPipe()
		noError(t, err)
		noError(t, cmd.Start())
		noError(t, stdout.(*os.File).SetReadDeadline(time.Now().Add(patience)))
		lines := bufio.NewScanner(stdout)
		for _, line := range []string{"one", "git push origin main"} {
			_, err = io.WriteString(stdin, line+"\n")
			noError(t, err)
			lines.Scan()
			equal(t, "the echo", lines.Text(), line)
		}
		noError(t, stdin.Close())
		lines.Scan()
		equal(t, "what follows the end of stdin", lines.Text(), "end")
		noError(t, cmd.Wait())
	})
}
