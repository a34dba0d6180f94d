package boot

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/sandgate/sandgate/backends"
	"github.com/sandgate/sandgate/internal/tail"
)

const (
	// maxBanner bounds the output that may come before a report.
	maxBanner = 1 << 20
	// maxLine bounds a report, which may hold a path.
	maxLine = 8 << 10
	// tailSize is how much of the shell's last output an error quotes.
	tailSize = 1 << 10
	// stderrLag is how far standard error may trail the end of standard output.
	stderrLag = 100 * time.Millisecond
)

// A shell is sh in a sandbox. Its scripts report in lines of "MARK WORD DETAIL",
// where the mark is random so that no login banner can pass for a report.
type shell struct {
	backends.Stream
	out      *bufio.Reader
	stderr   *tail.Buffer
	marker   string
	replaced bool // set once the shell has been told to exec the uploaded runner

	ctx    context.Context // closes the stream when it ends
	detach func() bool     // prevents that, or reports that it is too late
}

func openShell(ctx context.Context, b backends.Backend) (*shell, error) {
	stderr := &tail.Buffer{Size: tailSize}
	stream, err := b.Open(ctx, stderr)
	if err != nil {
		return nil, withStderr(err, stderr)
	}
	return &shell{
		Stream: stream,
		out:    bufio.NewReaderSize(stream, maxLine),
		stderr: stderr,
		marker: "sandgate:" + rand.Text(),
		ctx:    ctx,
		detach: context.AfterFunc(ctx, func() { _ = stream.Close() }),
	}, nil
}

// run sends a script as one compound command. The shell reads ahead, so nothing
// more may be written until the script has reported.
func (sh *shell) run(script string) error {
	if _, err := fmt.Fprintf(sh, "{\nsg_mark=%s\n%s\n}\n", sh.marker, script); err != nil {
		return fmt.Errorf("the sandbox's shell takes no input: %w", err)
	}
	return nil
}

// expect returns the detail of the next report, which must have the given word.
func (sh *shell) expect(want string) (string, error) {
	report, err := sh.nextReport()
	if err != nil {
		return "", err
	}
	switch word, detail, _ := strings.Cut(report, " "); word {
	case want:
		return detail, nil
	case "missing":
		return "", fmt.Errorf("the sandbox has no %.20q program, which uploading the runner needs: install it, or set runner_path", detail)
	case "nowhere":
		return "", errors.New("the sandbox has no directory outside the workspace that is writable and executable: " +
			"point its TMPDIR at one, or mount sandgate-runner there and name it in runner_path")
	}
	return "", fmt.Errorf("the sandbox's shell said %.80q in place of %q", report, want)
}

// nextReport skips to the mark, which need not start a line: a banner may lack
// its last newline.
func (sh *shell) nextReport() (string, error) {
	mark := []byte(sh.marker + " ")
	var skipped []byte
	for !bytes.HasSuffix(skipped, mark) {
		if len(skipped) > maxBanner {
			return "", errors.New("the sandbox's shell prints without end: check its login scripts")
		}
		c, err := sh.out.ReadByte()
		if err != nil {
			if last := bytes.TrimSpace(skipped[max(0, len(skipped)-tailSize):]); len(last) > 0 { // such as nologin's refusal
				return "", fmt.Errorf("the sandbox's shell ended (%w) after printing %q", err, last)
			}
			return "", fmt.Errorf("the sandbox's shell ended (%w)", err)
		}
		skipped = append(skipped, c)
	}
	line, err := sh.out.ReadSlice('\n')
	if err != nil {
		return "", fmt.Errorf("cannot read from the sandbox's shell: %w", err)
	}
	return string(line[:len(line)-1]), nil
}

// Read reads through the buffer, which may hold bytes that came with the runner's first line.
func (sh *shell) Read(p []byte) (int, error) { return sh.out.Read(p) }

// handOver returns the stream of a shell that has become the runner.
func (sh *shell) handOver(stderr io.Writer) (backends.Stream, error) {
	if !sh.detach() {
		return nil, sh.fail(sh.ctx.Err())
	}
	sh.stderr.Forward(stderr)
	return sh, nil
}

func (sh *shell) close() {
	sh.detach()
	_ = sh.Close()
}

// fail closes the shell, and adds the end of its stderr to err.
func (sh *shell) fail(err error) error {
	if cause := context.Cause(sh.ctx); cause != nil {
		err = fmt.Errorf("gave up waiting for the runner to start: %w", cause)
	} else {
		time.Sleep(stderrLag)
	}
	sh.close()
	return withStderr(err, sh.stderr)
}

// withStderr adds the end of a shell's standard error to err, quoted because the sandbox wrote it.
func withStderr(err error, stderr *tail.Buffer) error {
	if last := stderr.String(); last != "" {
		return fmt.Errorf("%w; stderr: %q", err, last)
	}
	return err
}
