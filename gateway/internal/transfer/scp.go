package transfer

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sandgate/sandgate/gateway/internal/tools"
	"github.com/sandgate/sandgate/internal/editor"
	"github.com/sandgate/sandgate/internal/fault"
)

// The bytes by which each side of the scp protocol answers. A warning is followed by a line of text.
const (
	scpOK      = "\x00"
	scpWarning = "\x01"
)

// An scpSession is the far end of scp -O. Its methods return only the errors that end the
// session. One that concerns a single file goes to the client through answer.
type scpSession struct {
	ctx                 context.Context
	files               tools.Access
	in                  *bufio.Reader
	out                 io.Writer
	recursive, preserve bool
	failed              bool
}

// parseSCP recognises the command that scp sends: -t to receive files, or -f to send them.
func parseSCP(script string) (flags string, operands []*syntax.Word, ok bool) {
	operands = arguments(script, "scp ")
	for len(operands) > 0 && strings.HasPrefix(operands[0].Lit(), "-") {
		flag := operands[0].Lit()
		if operands = operands[1:]; flag == "--" {
			break
		}
		flags += flag[1:]
	}
	return flags, operands, strings.Trim(flags, "dfpqrtv") == "" && strings.Contains(flags, "t") != strings.Contains(flags, "f")
}

func serveSCP(ctx context.Context, files tools.Access, p tools.Process, flags string, operands []*syntax.Word) int {
	s := &scpSession{
		ctx: ctx, files: files, in: bufio.NewReaderSize(p.Stdin, 16<<10), out: p.Stdout,
		recursive: strings.Contains(flags, "r"), preserve: strings.Contains(flags, "p"),
	}
	paths, working, err := expandPaths(ctx, files, operands)
	for i, name := range paths {
		paths[i] = absolute(working, name)
	}
	switch {
	case err != nil:
	case strings.Contains(flags, "t"):
		err = s.receiveAll(paths, strings.Contains(flags, "d"))
	default:
		err = s.sendAll(paths)
	}
	if err != nil {
		_ = s.answer(err)
	}
	if s.failed {
		return 1
	}
	return 0
}

// answer tells the client how a step went.
func (s *scpSession) answer(outcome error) error {
	text := scpOK
	if outcome != nil {
		s.failed, text = true, scpWarning+errorLine(outcome)
	}
	_, err := io.WriteString(s.out, text)
	return err
}

// accepted reads the client's answer.
func (s *scpSession) accepted() (bool, error) {
	code, err := s.in.ReadByte()
	if err != nil || code == scpOK[0] {
		return err == nil, err
	}
	s.failed = true
	_, err = s.in.ReadSlice('\n')
	return false, err
}

// offer sends a line, and reads the answer to it.
func (s *scpSession) offer(format string, args ...any) (bool, error) {
	if _, err := fmt.Fprintf(s.out, format+"\n", args...); err != nil {
		return false, err
	}
	return s.accepted()
}

func (s *scpSession) sendAll(paths []string) error {
	if ok, err := s.accepted(); !ok {
		return err
	}
	for _, name := range paths {
		if err := s.send(name, nil); err != nil {
			return err
		}
	}
	return nil
}

// send sends a file or a directory. It follows symlinks, as scp does. parents are the resolved directories that it is in.
func (s *scpSession) send(name string, parents []string) error {
	info, resolved, err := s.files.Stat(s.ctx, name)
	switch {
	case err != nil:
		return s.answer(err)
	case strings.Contains(info.Name, "\n"):
		return s.answer(fmt.Errorf("the name of %q holds a line break: leave out -O", name))
	case !info.Mode.IsDir():
		return s.sendFile(name, info)
	case !s.recursive:
		return s.answer(fmt.Errorf("%s is a directory: use -r", name))
	case slices.Contains(parents, resolved):
		return s.answer(fmt.Errorf("%s leads back to a directory that it is in", name))
	}
	entries, err := s.files.ListDir(s.ctx, name)
	if err != nil {
		return s.answer(err)
	}
	if info.Name == "." || info.Name == ".." {
		info.Name = path.Base(resolved)
	}
	if ok, err := s.announce('D', info, 0); !ok {
		return err
	}
	for _, entry := range entries {
		if err := s.send(child(name, entry.Name), append(parents, resolved)); err != nil {
			return err
		}
	}
	_, err = s.offer("E")
	return err
}

func (s *scpSession) announce(kind rune, info editor.Info, size int64) (bool, error) {
	if s.preserve {
		if ok, err := s.offer("T%d 0 %[1]d 0", max(info.Modified, 0)); !ok {
			return false, err
		}
	}
	return s.offer("%c%04o %d %s", kind, info.Permissions(), size, info.Name)
}

func (s *scpSession) sendFile(name string, info editor.Info) error {
	body, err := openFile(s.ctx, s.files, name)
	if err != nil {
		return s.answer(err)
	}
	defer func() { _ = body.Close() }()
	if ok, err := s.announce('C', info, info.Size); !ok {
		return err
	}
	// The client counts on the size, so a file that fails is padded before the error is sent.
	n, outcome := copySized(s.out, body, name, info.Size)
	if _, err := io.CopyN(s.out, zeros{}, info.Size-n); err != nil {
		return errors.Join(outcome, err)
	}
	if err := s.answer(outcome); err != nil {
		return err
	}
	_, err = s.accepted()
	return err
}

func openFile(ctx context.Context, files tools.Access, name string) (io.ReadCloser, error) {
	file, err := files.ReadFile(ctx, name)
	if err != nil {
		return nil, err
	}
	if file.IsDir {
		return nil, fault.New(fault.BadInput, "%s is a directory, not a regular file", name)
	}
	return file.Body, nil
}
