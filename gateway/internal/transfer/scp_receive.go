package transfer

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/sandgate/sandgate/gateway/internal/tools"
	"github.com/sandgate/sandgate/internal/editor"
	"github.com/sandgate/sandgate/internal/fault"
)

// scpEntry is the line that announces a file or a directory: its kind, mode, size and name.
var scpEntry = regexp.MustCompile(`^([CD])([0-7]{4}) ([0-9]{1,18}) ([^/]+)\n$`)

func (s *scpSession) receiveAll(paths []string, mustBeDir bool) error {
	if len(paths) != 1 {
		return fmt.Errorf("the target is %d paths, not one: quote any spaces in it", len(paths))
	}
	target := paths[0]
	info, _, err := s.files.Stat(s.ctx, target)
	if err != nil && !hasCode(err, fault.NotFound) {
		return err
	}
	if !info.Mode.IsDir() && (mustBeDir || !s.recursive && strings.HasSuffix(target, "/")) {
		return fmt.Errorf("%s is not a directory", target)
	}
	return s.receive(target, info.Mode.IsDir())
}

// receive takes entries until the client leaves the directory. They go into target if it isDir, and else become it.
func (s *scpSession) receive(target string, isDir bool) error {
	var times *editor.Times
	for err := s.answer(nil); ; {
		if err != nil {
			return err
		}
		line, readErr := s.in.ReadSlice('\n')
		switch {
		case errors.Is(readErr, io.EOF) && len(line) == 0:
			return nil
		case readErr != nil:
			return readErr
		case line[0] == 'E':
			return nil
		case line[0] < ' ': // The client could not read a file, and has told its user.
			s.failed = true
		case line[0] == 'T':
			times = new(editor.Times)
			if _, err = fmt.Sscanf(string(line), "T%d %d %d", &times.Modified, new(int), &times.Accessed); err == nil {
				err = s.answer(nil)
			}
		default:
			err, times = s.receiveEntry(string(line), target, isDir, times), nil
		}
	}
}

func (s *scpSession) receiveEntry(line, target string, isDir bool, times *editor.Times) error {
	fields := scpEntry.FindStringSubmatch(line)
	// scp -r dir/. announces the directory as ".", which is the target itself.
	if fields == nil || fields[4] == ".." {
		return fmt.Errorf("%.200q is not a file's mode, size and plain name", line)
	}
	mode, _ := strconv.ParseUint(fields[2], 8, 32) // The pattern has checked both numbers.
	size, _ := strconv.ParseInt(fields[3], 10, 64)
	change := editor.Change{Kind: editor.WriteFile, Path: target, NewMode: newMode(uint32(mode)), Times: times}
	if isDir {
		change.Path = child(target, fields[4])
	}
	if s.preserve {
		change.Mode = new(uint32(mode))
	}
	if fields[1] == "D" {
		return s.receiveDir(change)
	}
	content := &scpContent{session: s, left: size}
	outcome := s.files.Apply(s.ctx, tools.Change{Change: change, Content: content})
	if content.asked {
		if _, err := io.Copy(io.Discard, content); err != nil && !errors.Is(err, errNotRead) {
			return err
		}
	}
	return s.answer(outcome)
}

func (s *scpSession) receiveDir(c editor.Change) error {
	if !s.recursive {
		return errors.New("a directory was sent without -r")
	}
	if err := s.files.Apply(s.ctx, tools.Change{Change: editor.Change{Kind: editor.MakeDir, Path: c.Path, Replace: true, NewMode: new(*c.NewMode | 0o700)}}); err != nil {
		return s.answer(err)
	}
	if err := s.receive(c.Path, true); err != nil {
		return err
	}
	if !s.preserve {
		return s.answer(nil)
	}
	c.Kind = editor.SetAttributes
	return s.answer(s.files.Apply(s.ctx, tools.Change{Change: c}))
}

var errNotRead = errors.New("the client could not read all of the file")

// An scpContent is one file from the client. The first read asks for it, so a file that is
// denied is never sent. It ends well only once the client has said that the file is whole.
type scpContent struct {
	session *scpSession
	left    int64
	asked   bool
	err     error
}

func (c *scpContent) Read(p []byte) (n int, _ error) {
	if !c.asked {
		c.asked, c.err = true, c.session.answer(nil)
	}
	if c.err != nil {
		return 0, c.err
	}
	whole := true
	if c.left > 0 {
		n, c.err = io.ReadFull(c.session.in, p[:min(int64(len(p)), c.left)])
		c.left -= int64(n)
	} else if whole, c.err = c.session.accepted(); whole {
		c.err = io.EOF
		return 0, c.err
	}
	if errors.Is(c.err, io.EOF) {
		c.err = io.ErrUnexpectedEOF
	} else if c.err == nil && !whole {
		c.err = errNotRead
	}
	return n, c.err
}
