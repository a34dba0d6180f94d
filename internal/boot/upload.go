package boot

import (
	"context"
	"crypto/rand"
	_ "embed"
	"fmt"
	"io"
	"path"
	"time"

	"github.com/sandgate/sandgate/backends"
	"github.com/sandgate/sandgate/internal/quote"
)

//go:embed upload.sh
var uploadScript string

const (
	// cleanupTimeout bounds the removal of a failed upload.
	cleanupTimeout = 3 * time.Second
	// chunkSize keeps writes few, since each may be a packet or a frame.
	chunkSize = 256 << 10
)

// An uploadTarget describes the sandbox that receives the runner, as upload.sh reports it.
type uploadTarget struct {
	uname   string // system and machine
	dir     string // private, and made for this upload
	counted bool   // the shell can stop reading after a count of bytes
}

func upload(ctx context.Context, b backends.Backend, runners Source, opts Options) (backends.Stream, error) {
	sh, err := openShell(ctx, b)
	if err != nil {
		return nil, err
	}
	to, err := sh.prepare(opts.Avoid)
	if err != nil {
		return nil, sh.fail(err)
	}
	stream, err := uploadAndStart(ctx, b, sh, runners, to, opts.Stderr)
	// upload.sh cleans up when its input ends, except where that marks the end of the upload, or where
	// the shell has already been replaced by a runner that failed.
	if err != nil && (!to.counted || sh.replaced) {
		removeUpload(ctx, b, to.dir)
	}
	return stream, err
}

// prepare runs upload.sh up to the point where it waits for the runner.
func (sh *shell) prepare(avoid string) (to uploadTarget, err error) {
	name := "sandgate-" + rand.Text()[:16]
	if err := sh.run(fmt.Sprintf("sg_name=%s sg_avoid=%s\n%s", name, quote.Words(avoid), uploadScript)); err != nil {
		return to, err
	}
	uname, err := sh.expect("platform")
	if err != nil {
		return to, err
	}
	base, err := sh.expect("directory")
	if err != nil {
		return to, err
	}
	reader, err := sh.expect("reader")
	if err != nil {
		return to, err
	}
	return uploadTarget{uname: uname, dir: path.Join(base, name), counted: reader == "counted"}, nil
}

// uploadAndStart sends the runner to a prepared shell and starts it. It takes over sh.
func uploadAndStart(ctx context.Context, b backends.Backend, sh *shell, runners Source, to uploadTarget, stderr io.Writer) (backends.Stream, error) {
	goos, goarch, err := platform(to.uname)
	if err != nil {
		return nil, sh.fail(err)
	}
	runner, size, err := runners.Open(ctx, goos, goarch)
	if err != nil {
		sh.close()
		return nil, err
	}
	defer func() { _ = runner.Close() }()
	if err := sh.send(runner, size, to.counted); err != nil {
		return nil, sh.fail(fmt.Errorf("cannot upload the runner to %s, which needs %d MiB free (or set runner_path): %w", path.Dir(to.dir), size>>20+1, err))
	}

	if to.counted {
		sh.replaced = true
		if _, err = io.WriteString(sh, "start\n"); err == nil {
			err = sh.awaitRunner()
		}
	} else {
		sh.close()
		if sh, err = openShell(ctx, b); err != nil {
			return nil, err
		}
		err = sh.exec(path.Join(to.dir, runnerName), "--uploaded")
	}
	if err != nil {
		return nil, sh.fail(fmt.Errorf("cannot start the runner for %s/%s: %w", goos, goarch, err))
	}
	return sh.handOver(stderr)
}

// send writes the runner and waits until the shell has stored it.
func (sh *shell) send(runner io.Reader, size int64, counted bool) error {
	// Read while writing: a shell that fails may stop reading without closing its input, and only its
	// output shows that.
	stored := make(chan error, 1)
	go func() {
		_, err := sh.expect("received")
		if err != nil {
			_ = sh.Close()
		}
		stored <- err
	}()
	if err := sh.write(runner, size, counted); err != nil {
		time.Sleep(stderrLag)
		_ = sh.Close()
		<-stored
		return err
	}
	return <-stored
}

func (sh *shell) write(runner io.Reader, size int64, counted bool) error {
	if counted {
		if _, err := fmt.Fprintln(sh, size); err != nil {
			return err
		}
	}
	n, err := io.CopyBuffer(sh, io.LimitReader(runner, size), make([]byte, chunkSize))
	switch {
	case err != nil:
		return err
	case n < size:
		return fmt.Errorf("the gateway's copy ends after %d of %d bytes", n, size)
	case !counted:
		return sh.CloseWrite()
	}
	return nil
}

// removeUpload removes a failed upload, if the sandbox can still be reached.
func removeUpload(ctx context.Context, b backends.Backend, dir string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	sh, err := openShell(ctx, b)
	if err != nil {
		return
	}
	defer sh.close()
	script := fmt.Sprintf("PATH=$PATH:/usr/bin:/bin\nrm -rf %[1]s || busybox rm -rf %[1]s\necho \"$sg_mark removed\"", quote.Words(dir))
	if sh.run(script) == nil {
		_, _ = sh.expect("removed")
	}
}
