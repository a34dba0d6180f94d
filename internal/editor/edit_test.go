package editor

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/sandgate/sandgate/internal/fault"
)

func TestReplaceKeepsOtherBytes(t *testing.T) {
	for _, c := range []struct{ name, file, old, text, want string }{
		{"tabs", "\ta\n\tb\n", "\tb", "\t\tc", "\ta\n\t\tc\n"},
		{"no final newline", "a\nb", "b", "c", "a\nc"},
		{"BOM", "\ufeffa\nb\n", "a", "z", "\ufeffz\nb\n"},
		{"LF text in CRLF", "a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", "x\r\ny\r\nz\r\nc\r\n"},
		{"one line into two", "a\r\nb", "b", "x\ny", "a\r\nx\r\ny"},
		{"match from and to an ending", "a\r\nb\r\nc", "\nb\n", "-", "a-c"},
		{"mixed", "a\r\nb\nc\r\n", "a\nb\nc\n", "a\nB\nc\n", "a\r\nB\nc\r\n"},
		{"mixed and longer", "a\r\nb\nc\r\n", "a\nb\nc\n", "a\nn\nb\nc\n", "a\r\nn\r\nb\nc\r\n"},
		{"CRLF text in LF", "a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n"},
		{"CRLF new text", "a\r\nb\r\n", "a\nb", "x\r\ny", "x\r\ny\r\n"},
		{"an ending changed on purpose", "a\r\nb\n", "a\r\n", "a\n", "a\nb\n"},
		{"lone CR", "a\rb\r\r\nc", "c", "d", "a\rb\r\r\nd"},
		{"Latin-1 untouched", "caf\xe9\nold\n", "old", "new", "caf\xe9\nnew\n"},
		{"Latin-1 as viewed", "caf\xe9\n", "café", "thé", "th\xe9\n"},
		{"stray byte in UTF-8", "é\xff\nold\n", "old", "new", "é\xff\nnew\n"},
		{"no patterns", "a.*\n", ".*", "$& $1 %s", "a$& $1 %s\n"},
		{"everything", "a", "a", "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			e, path := setup(t, c.file)
			do(t, e, replacing(path, c.old, c.text))
			wantFile(t, path, c.want)
			wantNames(t, filepath.Dir(path), "file")
		})
	}
}

func TestReplaceAnyRunOfLines(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var file, want, old, text string
		n := 1 + random.IntN(8)
		first := random.IntN(n)
		last := first + random.IntN(n-first)
		for i := range n {
			line := fmt.Sprintf("%s<%d>", []string{"", "\t", "é "}[random.IntN(3)], i)
			ending := []string{"\n", "\r\n"}[random.IntN(2)]
			file += line + ending
			if i >= first && i <= last {
				old += line + "\n"
				line += "!"
				text += line + "\n"
			}
			want += line + ending
		}
		s, err := replace(replacing("/f", old, text), []byte(file))
		check(t, err)
		if got := file[:s.start] + string(s.text) + file[s.end:]; got != want {
			t.Fatalf("%q with %q replaced = %q, want %q", file, old, got, want)
		}
	}
}

func TestInsert(t *testing.T) {
	for _, c := range []struct {
		file       string
		line       int
		text, want string
	}{
		{"a\nb\n", 0, "x", "x\na\nb\n"},
		{"a\nb\n", 1, "x\n", "a\nx\nb\n"},
		{"a\nb\n", 1, "", "a\n\nb\n"},
		{"a\nb\n", 2, "x", "a\nb\nx\n"},
		{"a\r\nb", 2, "x\ny", "a\r\nb\r\nx\r\ny"},
		{"\ufeffa\r\n", 0, "x", "\ufeffx\r\na\r\n"},
		{"\xe9\n", 1, "ü", "\xe9\n\xfc\n"},
		{"", 0, "x", "x\n"},
	} {
		e, path := setup(t, c.file)
		do(t, e, inserting(path, c.line, c.text))
		wantFile(t, path, c.want)
	}
}

func TestRefusedEditChangesNothing(t *testing.T) {
	const file = "func a() {\n\treturn total + 1\n}\naaa\ncaf\xe9\n}\n"
	e, path := setup(t, file)
	for text, r := range map[string]Request{
		"2 times in " + path + ", at lines 3, 6": replacing(path, "}", ""),
		"at lines 4, 4":                          replacing(path, "aa", "b"),
		"line 1, and differs only in white space:\n     1\tfunc a() {\n     2\t\treturn": replacing(path, "func a() {\n    return total + 1", ""),
		"at line 2:\n     2\t\treturn total + 1\n":                                       replacing(path, "return totals + 2", ""),
		"Nothing in the file is like it":                                                 replacing(path, "zzzz", ""),
		"Latin-1 file cannot":                                                            replacing(path, "total", "€"),
		"use 0 to 6":                                                                     inserting(path, 7, "x"),
	} {
		refused(t, e, r, fault.BadInput, text)
	}
	refused(t, e, creating(path, "x"), fault.Conflict, "already exists")
	refused(t, e, replacing(path+"2", "a", "b"), fault.NotFound, "does not exist")
	wantFile(t, path, file)
	wantNames(t, filepath.Dir(path), "file")
}

func TestDoubtfulEncodingTakesOnlyASCII(t *testing.T) {
	// In cp1252, the last two characters of „Spaß“ also form one of UTF-8.
	for _, quote := range []string{"\x84Spa\xdf\x93", "é\xff"} {
		e, path := setup(t, quote+"\ngut\n")
		for _, r := range []Request{replacing(path, "gut", "schön"), replacing(path, "Spaß", "x"), inserting(path, 1, "schön")} {
			refused(t, e, r, fault.BadInput, "encoding is in doubt")
		}
		do(t, e, replacing(path, "gut", "fein"))
		do(t, e, inserting(path, 2, "so"))
		wantFile(t, path, quote+"\nfein\nso\n")
	}
}

func numbered(first, last int) string {
	var b strings.Builder
	for i := first; i <= last; i++ {
		fmt.Fprintf(&b, "<%d>\n", i)
	}
	return b.String()
}

func TestSnippetHasFourLinesEitherSide(t *testing.T) {
	e, path := setup(t, numbered(1, 20))
	out := do(t, e, replacing(path, "<10>", "x\ny"))
	if want := "Edited " + path + ". It now reads:\n" + do(t, e, viewing(path, 6, 15)); out != want {
		t.Errorf("got\n%swant\n%s", out, want)
	}
}

func TestSizeLimit(t *testing.T) {
	content := strings.Repeat(strings.Repeat("x", 1023)+"\n", 32<<10)[4:] + "last"
	e, path := setup(t, content)
	do(t, e, replacing(path, "last", "final"))
	refused(t, e, replacing(path, "final", "x"), fault.TooLarge, "32 MiB")
	if out := do(t, e, viewing(path, 32<<10+1, -1)); out != " 32769\tfinal\n" {
		t.Errorf("the last line is %q", out)
	}
}

// Two editors stand for two runners, and the link for a second name of one file.
func TestRacingEditsAreAllKept(t *testing.T) {
	for name, link := range map[string]func(string, string) error{"symlink": os.Symlink, "hard link": os.Link} {
		t.Run(name, func(t *testing.T) {
			e, path := setup(t, numbered(0, 63))
			check(t, link(path, path+"2"))
			editors, paths := []*Editor{e, New(e.roots)}, []string{path, path + "2"}
			var wg sync.WaitGroup
			for i := range 64 {
				wg.Go(func() {
					if _, err := editors[i%2].Do(replacing(paths[i/2%2], fmt.Sprintf("<%d>", i), fmt.Sprintf("<%d>", i+100))); err != nil {
						t.Error(err)
					}
				})
			}
			wg.Wait()
			wantFile(t, path, numbered(100, 163))
		})
	}
}

func TestEditStartsAgainAfterAnotherWrite(t *testing.T) {
	e, path := setup(t, "a\n")
	var once sync.Once
	_, err := e.edit(replacing(path, "a", "b"), func(r Request, data []byte) (splice, error) {
		once.Do(func() { check(t, os.WriteFile(path, []byte("a\nmore\n"), 0o644)) })
		return replace(r, data)
	})
	check(t, err)
	wantFile(t, path, "b\nmore\n")
}

func TestOneRacingCreateWins(t *testing.T) {
	e, path := setup(t, "")
	path += ".d/deep/new"
	won := make(chan string, 16)
	var wg sync.WaitGroup
	for i := range cap(won) {
		wg.Go(func() {
			if _, err := New(e.roots).Do(creating(path, fmt.Sprint(i))); err == nil {
				won <- fmt.Sprint(i)
			} else {
				wantFault(t, err, fault.Conflict, "already exists")
			}
		})
	}
	wg.Wait()
	if len(won) != 1 {
		t.Fatalf("%d creates succeeded", len(won))
	}
	wantFile(t, path, <-won)
}

func BenchmarkEditor(b *testing.B) {
	e, path := setup(b, numbered(1, 1000))
	b.Run("view", func(b *testing.B) {
		for b.Loop() {
			do(b, e, viewing(path))
		}
	})
	old, text := "<500>", "(500)"
	b.Run("str_replace", func(b *testing.B) {
		for b.Loop() {
			do(b, e, replacing(path, old, text))
			old, text = text, old
		}
	})
}
