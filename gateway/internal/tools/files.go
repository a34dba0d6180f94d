package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/sandgate/sandgate/gateway/internal/approvals"
	"github.com/sandgate/sandgate/gateway/internal/call"
	"github.com/sandgate/sandgate/gateway/internal/sandbox"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/editor"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/link"
	"github.com/sandgate/sandgate/policy"
)

const toolFiles = "files"

// A File is a directory's entries, or a body that the caller must close.
type File struct {
	IsDir   bool
	Entries []editor.Entry
	Body    io.ReadCloser
}

// fileOp returns an operation on one path. The policy judges the path as it is
// written, and run passes approve to the runner so that it also judges where symlinks lead.
// content is nil unless the operation writes.
func fileOp(kind policy.FileOp, path string, content *newContent, run func(ctx context.Context, c *call.Call, approve link.Approver) error) call.Op {
	return call.Op{
		Entry: audit.Entry{Event: audit.Call, Tool: toolFiles, Op: string(kind), Path: path}, Who: call.Anyone,
		Decide: func(ctx context.Context, c *call.Call) error {
			if !strings.HasPrefix(path, "/") || strings.ContainsRune(path, 0) {
				return fault.New(fault.BadInput, "path must be absolute, not %.200q", path)
			}
			if err := c.Connect(ctx); err != nil {
				return err
			}
			return decidePath(ctx, c, kind, path, content)
		},
		Run: func(ctx context.Context, c *call.Call) error {
			return run(ctx, c, func(resolved string) error {
				if resolved == path {
					return nil
				}
				return decidePath(ctx, c, kind, resolved, content)
			})
		},
	}
}

func decidePath(ctx context.Context, c *call.Call, kind policy.FileOp, path string, content *newContent) error {
	if path != c.Entry.Path {
		c.Entry.Resolved = path
	}
	return enforceOnFile(ctx, c, content, func(set *policy.Set, scope policy.Scope) policy.Verdict {
		verdict := set.File(scope, kind, path)
		if !verdict.Allowed && content != nil && policy.IsPEM(path) {
			if public := set.WritePublicPEM(scope, path); public.Allowed && content.isPublic() && holdsNoKey(ctx, c, path) {
				return public
			}
		}
		return verdict
	})
}

// enforceOnFile enforces judge's verdict on the call's file. An approval is bound to the path and to what is written.
func enforceOnFile(ctx context.Context, c *call.Call, content *newContent, judge func(*policy.Set, policy.Scope) policy.Verdict) error {
	return c.Enforce(ctx, sandbox.Act{
		Decide: func() (policy.Decision, error) { return c.Decide(judge), nil },
		Describe: func(held []policy.Verdict) (approvals.Request, error) {
			digest, err := content.digest()
			e := c.Entry
			act := fmt.Sprintf("file %q", []string{e.Tool, e.Op, e.Path, e.From, e.Resolved, e.Mode, e.Command, e.Cwd, digest})
			return approvals.Request{Command: held[0].Command, Act: act}, err
		},
	})
}

// WriteFile makes or replaces a file with all of content, or changes nothing.
func (a Access) WriteFile(ctx context.Context, path string, content io.Reader) error {
	upload := &newContent{Reader: content}
	return a.Do(ctx, a.Sandbox, fileOp(policy.FileWrite, path, upload, func(ctx context.Context, c *call.Call, approve link.Approver) error {
		return c.Runner.Write(ctx, path, nil, upload, approve)
	}))
}

// WriteFileMode is WriteFile for a file that is to have mode, which the policy judges as a chmod.
func (a Access) WriteFileMode(ctx context.Context, path string, content io.Reader, mode uint32) error {
	upload := &newContent{Reader: content}
	op := fileOp(policy.FileWrite, path, upload, func(ctx context.Context, c *call.Call, approve link.Approver) error {
		return c.Runner.Write(ctx, path, &mode, upload, func(resolved string) error {
			if err := approve(resolved); err != nil || resolved == path {
				return err
			}
			return decideMode(ctx, c, resolved, upload)
		})
	})
	op.Entry.Mode = fmt.Sprintf("%03o", mode)
	decideWrite := op.Decide
	op.Decide = func(ctx context.Context, c *call.Call) error {
		if mode > 0o7777 {
			return fault.New(fault.BadInput, "mode must be from 000 to 7777, not %o", mode)
		}
		if err := decideWrite(ctx, c); err != nil {
			return err
		}
		return decideMode(ctx, c, path, upload)
	}
	return a.Do(ctx, a.Sandbox, op)
}

func decideMode(ctx context.Context, c *call.Call, path string, content *newContent) error {
	script := "chmod " + c.Entry.Mode + " '" + strings.ReplaceAll(path, "'", `'\''`) + "'"
	return enforceOnFile(ctx, c, content, func(set *policy.Set, scope policy.Scope) policy.Verdict {
		return set.Script(scope, policy.Script{Text: script, Shell: c.Runner.Info.Shell})
	})
}

// RemoveFile deletes a file, an empty directory or a symlink.
func (a Access) RemoveFile(ctx context.Context, path string) error {
	return a.Do(ctx, a.Sandbox, fileOp(policy.FileDelete, path, nil, func(ctx context.Context, c *call.Call, approve link.Approver) error {
		return c.Runner.Remove(ctx, path, approve)
	}))
}

// ReadFile opens a file or lists a directory. For a file, the call goes on in the
// background until the body is closed or ctx ends, and only then is its result recorded.
func (a Access) ReadFile(ctx context.Context, path string) (*File, error) {
	var entries []editor.Entry
	opened, ended := make(chan *download), make(chan error, 1)
	go func() {
		ended <- a.Do(ctx, a.Sandbox, fileOp(policy.FileRead, path, nil, func(ctx context.Context, c *call.Call, approve link.Approver) (err error) {
			d := &download{outcome: make(chan error, 1), ended: ended}
			if d.body, entries, err = c.Runner.Read(ctx, path, approve); d.body == nil {
				return err
			}
			defer func() { _ = d.body.Close() }()
			opened <- d
			select {
			case err := <-d.outcome:
				return err
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}))
	}()
	select {
	case d := <-opened:
		return &File{Body: d}, nil
	case err := <-ended:
		if err != nil {
			return nil, err
		}
		return &File{IsDir: true, Entries: entries}, nil
	}
}

// A download is a file's body, which ends its call when it has been read, fails or is closed.
type download struct {
	body io.ReadCloser
	// outcome tells the call how the download went, and ended gives back the call's own error.
	outcome chan error
	ended   <-chan error
	once    sync.Once
	err     error
}

func (d *download) Read(p []byte) (int, error) {
	n, err := d.body.Read(p)
	if errors.Is(err, io.EOF) {
		_ = d.end(nil)
	} else if err != nil {
		err = cmp.Or(d.end(err), err)
	}
	return n, err
}

func (d *download) Close() error {
	_ = d.end(context.Canceled) // Unless it has ended, its reader has given up.
	return nil
}

func (d *download) end(outcome error) error {
	d.once.Do(func() {
		d.outcome <- outcome
		d.err = <-d.ended
	})
	return d.err
}
