package transfer

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sandgate/sandgate/gateway/internal/tools"
	"github.com/sandgate/sandgate/internal/fault"
)

// The options that the far end of rsync may be given. The others let it touch files that are not in
// its list, as --temp-dir, --inplace and -K do, or hide the list or the paths, as -s does.
const (
	rsyncLetters = "bcdglmnopqrtuvxzCDEHIJORSW"
	rsyncOptions = "--sender --delete --delete-before --delete-during --delete-delay --delete-after --delete-excluded --max-delete " +
		"--force --ignore-errors --partial --delay-updates --size-only --existing --ignore-existing --numeric-ids --safe-links " +
		"--specials --no-specials --no-r --timeout --bwlimit --max-size --min-size --modify-window --compress-level --log-format " +
		"--info --stats --list-only --fsync --mkpath --no-i-r --usermap --groupmap"
)

// An rsyncCommand is what an rsync client asks its far end to do.
type rsyncCommand struct {
	// letters are the short options, and options the names of the long ones.
	letters string
	options []string
	paths   []string
}

func (c rsyncCommand) has(letter string) bool { return strings.Contains(c.letters, letter) }

func parseRsync(args []string) (c rsyncCommand, err error) {
	dot := slices.Index(args, ".")
	if dot < 0 {
		return c, fault.New(fault.BadInput, "rsync did not name its paths: leave out -s (--secluded-args)")
	}
	c.paths = args[dot+1:]
	for _, arg := range args[:dot] {
		if name, _, _ := strings.Cut(arg, "="); strings.HasPrefix(arg, "--") {
			c.options = append(c.options, name)
		} else {
			letters, _, _ := strings.Cut(strings.TrimPrefix(arg, "-"), "e") // What follows e lists the client's abilities.
			c.letters += letters
		}
	}
	// On the receiving side, these only tell of what the client does with its own files.
	letters, options := rsyncLetters, strings.Fields(rsyncOptions)
	if !slices.Contains(c.options, "--sender") {
		letters, options = letters+"Lk", append(options, "--copy-unsafe-links", "--remove-source-files")
	} else {
		letters, options = letters+"K", append(options, "--inplace", "--append")
	}
	refuse := func(option string) error {
		return fault.New(fault.BadInput, "rsync's option %.40s is refused, since the path rules could not be held with it: leave it out", option)
	}
	for _, option := range c.options {
		if !slices.Contains(options, option) {
			return c, refuse(option)
		}
	}
	for _, letter := range c.letters {
		if !strings.ContainsRune(letters, letter) {
			return c, refuse("-" + string(letter))
		}
	}
	if slices.ContainsFunc(c.paths, func(name string) bool { return strings.HasPrefix(name, "-") }) {
		return c, fault.New(fault.BadInput, "a path for rsync starts with a dash: put ./ before it")
	}
	return c, nil
}

// serveRsync runs the sandbox's own rsync, once the files that it will read or write are judged.
func serveRsync(ctx context.Context, files tools.Access, p tools.Process, words []*syntax.Word) int {
	code, err := runRsync(ctx, files, p, words)
	if err == nil {
		return code
	}
	_, _ = io.WriteString(p.Stderr, errorLine(err))
	switch f := fault.From(err); {
	case f.ByRule() || f.Code == fault.Forbidden:
		return fault.ExitDenied
	case code == fault.ExitNotFound:
		return code
	}
	return fault.ExitFailed
}

func runRsync(ctx context.Context, files tools.Access, p tools.Process, words []*syntax.Word) (int, error) {
	args, working, err := expandPaths(ctx, files, words)
	if err != nil {
		return 0, err
	}
	command, err := parseRsync(args)
	if err != nil {
		return 0, err
	}
	if len(command.paths) == 0 {
		command.paths = []string{"."}
	}
	// A terminal would change the list after it was judged.
	p.Script, p.Argv, p.Terminal = "", []string{"rsync", "--server"}, nil
	input := &rsyncInput{client: p.Stdin}
	if slices.Contains(command.options, "--sender") {
		for _, source := range command.paths {
			// rsync has its own words for a source that is missing.
			if err := files.AllowReads(ctx, absolute(working, source), command.has("r")); err != nil && !hasCode(err, fault.NotFound) {
				return 0, err
			}
		}
	} else {
		p.Argv, p.Stdin = append(p.Argv, "--protocol=29"), input
		input.command, input.allow = command, func(list []tools.PlannedFile) error {
			return allowRsyncWrites(ctx, files, absolute(working, command.paths[0]), list)
		}
	}
	p.Argv = append(p.Argv, args...)
	code := files.Exec(ctx, p)
	if code == fault.ExitNotFound {
		return code, errors.New("the sandbox has no rsync: install it there, or use scp or sftp, which need nothing")
	}
	if refusal := input.refusal.Load(); refusal != nil {
		return code, refusal
	}
	return code, nil
}

func allowRsyncWrites(ctx context.Context, files tools.Access, target string, list []tools.PlannedFile) error {
	// A lone file takes the target's name, unless that is a directory.
	if len(list) == 1 && !list[0].IsDir && !strings.HasSuffix(target, "/") {
		info, _, err := files.Stat(ctx, target)
		if err != nil && !hasCode(err, fault.NotFound) {
			return err
		}
		if !info.Mode.IsDir() {
			target, list[0].Name = path.Split(target)
		}
	}
	return files.AllowWrites(ctx, target, list)
}

// An rsyncInput carries a client's stream to a receiving rsync. It holds back the list of files
// until that is allowed. rsync writes nothing before it has the whole list.
type rsyncInput struct {
	client  io.Reader
	command rsyncCommand
	allow   func([]tools.PlannedFile) error
	// next is what is passed on. It is first the client's version, and then all the rest.
	next    io.Reader
	judged  bool
	refusal atomic.Pointer[fault.Error]
}

func (in *rsyncInput) Read(p []byte) (int, error) {
	if in.next == nil {
		in.next = bytes.NewReader(nil)
		list := &rsyncList{from: in.client}
		if version := list.int32(); list.err != nil {
			return 0, io.EOF
		} else if version < 29 {
			return in.refuse(fault.New(fault.BadInput, "this rsync speaks protocol %d: use one with 29 or later", version))
		}
		in.next = &list.raw
	}
	n, err := in.next.Read(p)
	if n > 0 || in.judged {
		return n, err
	}
	in.judged = true
	rest := bufio.NewReader(in.client)
	list := &rsyncList{from: rest}
	files := list.read(in.command)
	if list.err != nil {
		return in.refuse(fault.New(fault.BadInput, "cannot read rsync's list of files: %v", list.err))
	}
	if err := in.allow(files); err != nil {
		return in.refuse(err)
	}
	in.next = io.MultiReader(&list.raw, rest)
	return in.next.Read(p)
}

// refuse ends rsync's input, and so rsync.
func (in *rsyncInput) refuse(err error) (int, error) {
	in.refusal.Store(fault.From(err))
	in.judged = true
	return 0, io.EOF
}
