package editor

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// sniffBytes is how much of a file is searched for NUL before it is shown, as in git.
const sniffBytes = 8000

func view(r Request) (string, error) {
	if info, err := os.Stat(r.Path); err == nil && info.IsDir() {
		return viewDirectory(r)
	}
	f, _, err := openRegular(r.Path)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	start := make([]byte, sniffBytes)
	n, err := io.ReadFull(f, start)
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return "", fileError("read", r.Path, err)
	}
	if err := checkText(r.Path, start[:n]); err != nil {
		return "", err
	}
	first, last := 1, -1
	if len(r.ViewRange) > 0 {
		first, last = r.ViewRange[0], r.ViewRange[1]
	}
	p := newPage(r.MaxChars, "")
	reached, err := p.addLines(io.MultiReader(bytes.NewReader(start[:n]), f), 1, first, last)
	switch {
	case err != nil:
		return "", fileError("read", r.Path, err)
	case reached == 0 && first == 1:
		return r.Path + " is empty.\n", nil
	case reached < first:
		return "", badInput("view_range starts at %d, but %s ends at line %d", first, r.Path, reached)
	case reached < last && p.note == "":
		p.note = fmt.Sprintf("[The file ends at line %d.]\n", reached)
	}
	out := p.String()
	return out, checkText(r.Path, []byte(out))
}

func viewDirectory(r Request) (string, error) {
	if len(r.ViewRange) > 0 {
		return "", badInput("view_range is for files, and %s is a directory: leave it out", r.Path)
	}
	p := newPage(r.MaxChars, "In "+r.Path+", two levels deep, without hidden entries:\n")
	if err := p.addTree(strings.TrimRight(r.Path, "/")+"/", "", 2); err != nil {
		return "", fileError("list", r.Path, err)
	}
	return p.String(), nil
}

// addTree lists root+prefix, which ends in a slash. It follows no symlink.
func (p *page) addTree(root, prefix string, levels int) error {
	const truncated = "[Output truncated. View a subdirectory, or use ls.]\n"
	entries, more, err := readDir(root + prefix)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		name := prefix + entry.Name()
		if entry.IsDir() {
			name += "/"
		}
		shown := name
		if !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
			shown = strconv.Quote(name)
		}
		if p.note != "" || !p.add(shown+"\n") {
			p.note = truncated
			return nil
		}
		if entry.IsDir() && levels > 1 && p.addTree(root, name, levels-1) != nil {
			p.add("  (cannot be read)\n")
		}
	}
	if more {
		p.note = truncated
	}
	return nil
}
