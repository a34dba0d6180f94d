package e2e

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

const (
	gigabyte = 1_000_000_000
	// blocks is how many of logBlock make a gigabyte.
	blocks = 1000
)

// logBlock is text such as a build prints.
func logBlock() string {
	const line = "ok  \texample.com/app/internal/store\t0.412s\tcoverage: 81.5% of statements in \"./\"\n"
	return strings.Repeat(line, gigabyte/blocks/len(line)+1)[:gigabyte/blocks]
}

// printsGigabyte returns a script that costs the sandbox little.
func (s *sandbox) printsGigabyte(t testing.TB) string {
	s.put(t, "block", logBlock())
	return "cat" + strings.Repeat(" block", blocks)
}

// A sink counts what it is given, and keeps only the end.
type sink struct {
	size int
	end  []byte
}

func (s *sink) Write(p []byte) (int, error) {
	const keep = 64
	s.size += len(p)
	s.end = append(s.end[max(0, len(s.end)-keep):], p[max(0, len(p)-keep):]...)
	return len(p), nil
}

// drains runs cmd, which must print a gigabyte.
func drains(t testing.TB, cmd *exec.Cmd) { drainsBytes(t, cmd, gigabyte) }

func drainsBytes(t testing.TB, cmd *exec.Cmd, size int) {
	var out sink
	cmd.Stdout, cmd.Stderr = &out, t.Output()
	noError(t, cmd.Run())
	equal(t, "the output's size", out.size, size)
}

func fetch(t testing.TB, req *http.Request) (body sink) {
	resp, err := http.DefaultClient.Do(req)
	noError(t, err)
	defer resp.Body.Close()
	equal(t, "the status", resp.StatusCode, http.StatusOK)
	_, err = io.Copy(&body, resp.Body)
	noError(t, err)
	return body
}

// drainsStream reads a script's gigabyte as NDJSON, which it does not decode.
func (s *sandbox) drainsStream(t testing.TB, script string) {
	s.drainsStreamBytes(t, script, gigabyte)
}

func (s *sandbox) drainsStreamBytes(t testing.TB, script string, size int) {
	req := s.toolRequest(t, "sandbox_bash", input{"command": script})
	req.Header.Set("Accept", "application/x-ndjson")
	body := fetch(t, req)
	if body.size < size || !bytes.HasSuffix(body.end, []byte(`{"type":"result","exit_code":0}`+"\n")) {
		t.Errorf("the stream has %d bytes, and ends in %q", body.size, body.end)
	}
}

// againstDirect reports the speed at which direct moves a gigabyte, and each
// rival's as a part of that.
func againstDirect(b *testing.B, direct func(), names []string, others ...func()) {
	rivals := []rival{{1, direct}}
	for _, work := range others {
		rivals = append(rivals, rival{1, work})
	}
	ms := inTurns(b, 3, rivals...)
	b.ReportMetric(gigabyte/1e3/ms[0], "direct-MB/s")
	for i, name := range names {
		b.ReportMetric(ms[0]/ms[i+1], name+"/direct")
	}
}

// BenchmarkOutput compares a gigabyte of output at each door that streams with
// the same from docker exec or ssh.
func BenchmarkOutput(b *testing.B) {
	onBoth(b, func(b *testing.B, s *sandbox, w ways) {
		script := s.printsGigabyte(b)
		by := func(w way) func() { return func() { drains(b, w.python(b, script)) } }
		againstDirect(b, by(w.direct), []string{"docker-door", "ssh-door", "http-door"},
			by(w.dockerDoor), by(w.sshDoor), func() { s.drainsStream(b, script) })
		b.ReportMetric(megabytesIn(b, s.gateway.cmd.Process.Pid, "status", "VmHWM"), "gateway-peak-MB")
	})
}

// BenchmarkFile compares the file route with cat under docker exec or ssh.
func BenchmarkFile(b *testing.B) {
	source := rig.Dir(b) + "/large"
	file, err := os.Create(source)
	noError(b, err)
	for block, i := logBlock(), 0; i < blocks; i++ {
		_, err := file.WriteString(block)
		noError(b, err)
	}
	noError(b, file.Sync())
	noError(b, file.Close())
	open := func(b *testing.B) *os.File {
		file, err := os.Open(source)
		noError(b, err)
		b.Cleanup(func() { _ = file.Close() })
		return file
	}

	onBoth(b, func(b *testing.B, s *sandbox, w ways) {
		// Each way removes the other's file first. Replacing a file has ext4 write it to the disk at once,
		// and keeping both would make the second way pay for writing out the first.
		put := func(b *testing.B) {
			s.sh(b, "rm -f large")
			s.file(b, "PUT", "large", open(b)).ok(b)
		}
		b.Run("in", func(b *testing.B) {
			againstDirect(b, func() {
				cmd := w.direct.interactive(b, "sh", "-c", `rm -f "$0" && cat >"$0"`, s.path("large"))
				cmd.Stdin = open(b)
				equal(b, "the result", finish(b, cmd), outcome{})
			}, []string{"gateway"}, func() { put(b) })
			s.sh(b, s.printsGigabyte(b)+" | cmp - large")
		})
		b.Run("out", func(b *testing.B) {
			if s.bash(b, "test -e large").ExitCode != 0 {
				put(b)
			}
			againstDirect(b, func() { drains(b, w.direct.python(b, "cat large")) }, []string{"gateway"}, func() {
				req := s.gateway.newRequest(b, "agent", "GET", s.route("files?path="+url.QueryEscape(s.path("large"))), nil)
				equal(b, "the size", fetch(b, req).size, gigabyte)
			})
		})
	})
}
