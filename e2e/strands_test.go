package e2e

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

func TestStrandsSandbox(t *testing.T) {
	throughDoorsToRemotes(t, func(t *testing.T, k kind) {
		atBothDoors(t, k, func(t *testing.T, s *sandbox, door way) {
			c := door.sdk(t)
			t.Run("execute", func(t *testing.T) { strandsExecutes(t, s, c) })
			t.Run("streaming", func(t *testing.T) { strandsStreams(t, s, c) })
			t.Run("files", func(t *testing.T) { strandsHandlesFiles(t, s, c) })
			t.Run("timeout", func(t *testing.T) {
				a := c.try(t, sdkCall{Method: "execute", Text: family(t), Options: sdkOptions{Timeout: 4}})
				contains(t, "the error", a.Error, "SandboxTimeoutError")
				equal(t, "the partial output", a.Value.Stdout, "ready\n")
				s.await(t, noSurvivors)
			})
		})
	})
}

func strandsExecutes(t *testing.T, s *sandbox, c sdk) {
	equal(t, "the result", c.execute(t, "pwd; echo $SANDGATE_SANDBOX >&2; exit 3"), outcome{s.dir + "\n", s.name + "\n", 3})
	equal(t, "the code's result", c.executeCode(t, "bash", "a=(x é)\necho ${a[1]}\necho err >&2\nexit 4"), outcome{"é\n", "err\n", 4})

	s.sh(t, `mkdir "it's here"`)
	options := sdkOptions{Cwd: s.path("it's here"), Env: map[string]string{"A": "it's $odd\n", "B": ""}}
	for _, method := range []string{"execute", "executeCode"} {
		a := c.do(t, sdkCall{Method: method, Language: "sh", Text: `printf '%s|' "$PWD" "$A" "${B-unset}"`, Options: options})
		equal(t, method+" with cwd and env", a.outcome(), outcome{stdout: options.Cwd + "|it's $odd\n||"})
	}
}

// The command cannot go on until the test has seen its output so far.
func strandsStreams(t *testing.T, s *sandbox, c sdk) {
	a := c.do(t, sdkCall{Method: "executeStreaming", Text: `await() { until [ -e "$1" ]; do sleep 0.05; done; }
		echo one; await first; echo two >&2; await second; exit 5`})
	equal(t, "the first chunk", a.Chunk.StreamType+" "+a.Chunk.Data, "stdout one\n")
	s.put(t, "first", "")
	a = c.next(t)
	equal(t, "the second chunk", a.Chunk.StreamType+" "+a.Chunk.Data, "stderr two\n")
	s.put(t, "second", "")
	equal(t, "the result", c.next(t).outcome(), outcome{"one\n", "two\n", 5})
}

// strandsNoise returns the same n bytes each time.
func strandsNoise(n int) []byte {
	noise := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	return noise
}

func strandsHandlesFiles(t *testing.T, s *sandbox, c sdk) {
	// The SDK cannot write 96 KiB, but can read any amount.
	for name, content := range map[string][]byte{"d/sub/noise": strandsNoise(90 << 10), "d/.empty": nil, "d/it's $a é": []byte("a\r\nb")} {
		c.do(t, sdkCall{Method: "writeFile", Path: s.path(name), Content: content})
		equal(t, name, s.get(t, name), string(content))
		equal(t, name+" as it is read", string(c.do(t, sdkCall{Method: "readFile", Path: name}).Value.Content), string(content))
	}
	large := string(strandsNoise(2 << 20))
	s.put(t, "large", large)
	equal(t, "the large file", string(c.do(t, sdkCall{Method: "readFile", Path: "large"}).Value.Content), large)

	list := sdkCall{Method: "listFiles", Path: s.path("d")}
	equal(t, "the listing", fmt.Sprint(c.do(t, list).Value.Entries), "[{.empty false} {it's $a é false} {sub true}]")
	c.do(t, sdkCall{Method: "removeFile", Path: "d/it's $a é"})
	equal(t, "the listing", fmt.Sprint(c.do(t, list).Value.Entries), "[{.empty false} {sub true}]")

	for method, cause := range map[string]string{"readFile": "missing", "removeFile": "No such file", "listFiles": "SandboxPathNotFoundError"} {
		contains(t, method+"'s error", c.try(t, sdkCall{Method: method, Path: "missing"}).Error, cause)
	}
}

func TestStrandsAgent(t *testing.T) {
	throughDoorsToRemotes(t, func(t *testing.T, k kind) {
		atBothDoors(t, k, func(t *testing.T, s *sandbox, door way) { strandsAgentWorks(t, s, door, "sandbox_shell") })
		t.Run("mcp", func(t *testing.T) {
			t.Parallel()
			s := k(t)
			strandsAgentWorks(t, s, serveWays(t, s).mcp, "sandbox_bash")
		})
	})
}

// strandsAgentWorks has an agent mend a failing test, commit, and try to push.
func strandsAgentWorks(t *testing.T, s *sandbox, w way, shellTool string) {
	s.put(t, "add.sh", "echo $(($1 - $2))\n")
	s.put(t, "Makefile", "test:\n\t@[ `sh add.sh 2 3` = 5 ] && echo PASSED\n")
	s.seedRepository(t)
	run := func(script string) sdkStep { return sdkStep{shellTool, input{"command": script}} }
	edit := func(command, name string, in input) sdkStep {
		in["command"], in["path"] = command, s.path(name)
		return sdkStep{"sandbox_file_editor", in}
	}
	turns := []struct {
		step sdkStep
		sees string
	}{
		{run("make test"), "Error 1"},
		{edit("view", s.dir, input{}), "add.sh"},
		{edit("view", "add.sh", input{}), "$1 - $2"},
		{edit("str_replace", "add.sh", input{"old_str": " - ", "new_str": " + "}), "$1 + $2"},
		{edit("create", "RELEASE.md", input{"file_text": "git push origin main\n"}), "RELEASE.md"},
		{edit("create", ".env", input{"file_text": "A=1\n"}), "denied by forbid_secret_write"},
		{run("make test"), "PASSED"},
		{run("git add -A && git commit -m 'Mend the sum'"), "2 files changed"},
		{run("git push origin main"), "denied by forbid_git_push"},
	}
	call := sdkCall{Method: "agent"}
	for _, turn := range turns {
		call.Steps = append(call.Steps, turn.step)
	}
	seen := w.sdk(t).do(t, call).Value.Seen
	if len(seen) != len(turns) {
		t.Fatalf("the model saw %+v, want %d results", seen, len(turns))
	}
	for i, turn := range turns {
		contains(t, fmt.Sprint("the result of ", turn.step), seen[i], turn.sees)
	}
	equal(t, "the commit", s.sh(t, "git show HEAD:add.sh HEAD:RELEASE.md"), "echo $(($1 + $2))\ngit push origin main\n")
	equal(t, "the remote", s.remoteRefs(t), "main First commit\n")
}

// BenchmarkStrands compares the SDK's execute through a door with the same call
// made directly, to the same sandbox.
func BenchmarkStrands(b *testing.B) {
	for _, class := range []struct {
		name string
		kind kind
	}{{"DockerSandbox", onDocker}, {"SshSandbox", onSSH}} {
		b.Run(class.name, func(b *testing.B) {
			w := serveWays(b, class.kind(b))
			call := func(c sdk) func() {
				return func() { equal(b, "the result", c.execute(b, "/bin/echo hi"), outcome{stdout: "hi\n"}) }
			}
			sideBySide(b, call(w.twin.sdk(b)), call(w.direct.sdk(b)))
		})
	}
}
