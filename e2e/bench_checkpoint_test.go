package e2e

import (
	"archive/tar"
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// writeSourceTree writes a tar archive of count files of 1 to 8 kB, 25 to a directory, no two of them the same.
func writeSourceTree(out io.Writer, count int) error {
	archive, text := tar.NewWriter(out), logBlock()
	for i := range count {
		content := strconv.Itoa(i) + text[:1000+i*7919%7000]
		header := &tar.Header{Name: fmt.Sprintf("src/p%d/d%d/file%d.go", i/1000, i/25, i), Mode: 0o644, Size: int64(len(content)), ModTime: time.Now().Add(-time.Hour)}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.WriteString(archive, content); err != nil {
			return err
		}
	}
	return archive.Close()
}

// forgetCheckpoints restarts the sandbox's gateway with none stored.
func (s *sandbox) forgetCheckpoints(b *testing.B) {
	s.gateway.stop(b, syscall.SIGTERM)
	noError(b, filepath.WalkDir(s.gateway.state(""), func(path string, _ fs.DirEntry, err error) error {
		if filepath.Base(path) == "checkpoints.json" {
			return cmp.Or(os.RemoveAll(filepath.Dir(path)), fs.SkipAll)
		}
		return err
	}))
	s.gateway.launch(b)
	s.sh(b, "true")
}

// BenchmarkCheckpoint compares the first checkpoint of a repository with tar through docker exec or ssh, and one after a
// change to one file with git status, less the time to start a command. SANDGATE_BENCH_FILES replaces the 50,000 files.
func BenchmarkCheckpoint(b *testing.B) {
	files, err := strconv.Atoi(cmp.Or(os.Getenv("SANDGATE_BENCH_FILES"), "50000"))
	noError(b, err)
	for _, place := range []struct {
		name string
		kind kind
	}{{"docker", onDocker}, {"ssh", onSSH}} {
		b.Run(place.name, func(b *testing.B) {
			s := place.kind(b)
			w := serveWays(b, s, spawnOn, "checkpoints: {auto: false, keep: 5, max_size: 20g}")
			in, out := io.Pipe()
			go func() { out.CloseWithError(writeSourceTree(out, files)) }()
			// The commit goes straight into one pack, as in a clone.
			fill := w.direct.interactive(b, "sh", "-ec", `cd "$0"; tar x; git init -q; git -c core.bigFileThreshold=1 add .
				git -c user.name=a -c user.email=a@example.com -c gc.auto=0 commit -qm one; sync`, s.dir)
			fill.Stdin, fill.Stderr = in, b.Output()
			noError(b, fill.Run())
			take := func() {
				req := s.gateway.newRequest(b, "agent", "POST", s.route("checkpoints"), strings.NewReader("{}"))
				req.Header.Set("Content-Type", "application/json")
				resp, err := http.DefaultClient.Do(req)
				noError(b, err)
				defer resp.Body.Close()
				equal(b, "the status", resp.StatusCode, http.StatusCreated)
			}
			reportPeak := func(b *testing.B) {
				b.ReportMetric(megabytesIn(b, s.gateway.cmd.Process.Pid, "status", "VmHWM"), "gateway-peak-MB")
			}
			s.forgetCheckpoints(b)
			b.Run("first", func(b *testing.B) {
				archive := s.gateway.dir + "/workspace.tar"
				pack := func(to io.Writer) {
					cmd := w.direct.python(b, "tar c .")
					cmd.Stdout, cmd.Stderr = to, b.Output()
					noError(b, cmd.Run())
				}
				ms := inTurns(b, 3, rival{1, func() { pack(&sink{}) }}, rival{1, func() {
					file, err := os.Create(archive)
					noError(b, err)
					pack(file)
					noError(b, cmp.Or(file.Sync(), file.Close()))
				}}, rival{1, func() {
					noError(b, os.Remove(archive))
					s.forgetCheckpoints(b)
				}}, rival{1, take})
				b.ReportMetric(ms[0], "tar-ms")
				b.ReportMetric(ms[3], "checkpoint-ms")
				b.ReportMetric(ms[3]/ms[0], "checkpoint/tar")
				b.ReportMetric(ms[3]/ms[1], "checkpoint/saved-tar")
				reportPeak(b)
			})
			b.Run("one-file", func(b *testing.B) {
				s.sh(b, "git status")
				for range 5 { // From here on each checkpoint also drops one.
					take()
				}
				run := func(script string) rival { return rival{1, func() { s.sh(b, script) }} }
				ms := inTurns(b, 15, run("echo more >>src/p0/d0/file0.go"), run("git status"), rival{1, take})
				b.ReportMetric(ms[1]-ms[0], "status-ms")
				b.ReportMetric(ms[2], "checkpoint-ms")
				b.ReportMetric(ms[2]/(ms[1]-ms[0]), "checkpoint/status")
				reportPeak(b)
			})
		})
	}
}
