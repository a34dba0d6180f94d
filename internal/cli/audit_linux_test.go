package cli_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sandgate/sandgate/internal/cli"
)

// record writes a record with these fields on each line, and returns the flag that names it.
func record(t *testing.T, lines ...string) string {
	t.Helper()
	var text []byte
	for i, fields := range lines {
		text = fmt.Appendf(text, `{"v":1,"seq":%d,"time":"2026-01-31T09:00:%02dZ",%s}`+"\n", i+1, i, fields)
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "audit.jsonl"), text, 0o600); err != nil {
		t.Fatal(err)
	}
	return "--state-dir=" + dir
}

func sampleRecord(t *testing.T) string {
	const call, result = `"event":"call","verdict":"allow","client":"agent",`, `"event":"result","client":"agent","duration_ms":12.3,`
	return record(t,
		call+`"id":"a","sandbox":"box","command":"make test"`,
		call+`"id":"b","sandbox":"task-1","tool":"sandbox_file_editor","op":"write","path":"/w/a.go","command":"mkdir -p \"$(dirname"`,
		result+`"id":"b","sandbox":"task-1","exit_code":0`,
		result+`"id":"a","sandbox":"box","exit_code":2,"command":"make test"`,
		`"event":"call","verdict":"deny","client":"agent","id":"c","sandbox":"box","rule":"no_push","command":"git push","exit_code":126,"error":"denied"`,
		call+`"id":"d","sandbox":"task-2","command":"echo \u001b[2J\n`+strings.Repeat("x", 300)+`"`,
	)
}

// onTerminal runs sandgate on a terminal of 80 columns, and returns the lines that it shows.
func onTerminal(ctx context.Context, t *testing.T, args ...string) *bufio.Scanner {
	t.Helper()
	must := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	must(err)
	t.Cleanup(func() { _ = screen.Close() })
	must(unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	must(unix.IoctlSetWinsize(int(screen.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 80}))
	n, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	must(err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", n), os.O_RDWR|unix.O_NOCTTY, 0)
	must(err)
	go func() {
		cli.Run(ctx, args, terminal, terminal, terminal)
		_ = terminal.Close()
	}()
	return bufio.NewScanner(screen)
}

func TestAuditOnATerminal(t *testing.T) {
	dir := sampleRecord(t)
	const (
		edit    = "Jan 31 09:00:02 agent@task-1 ok         12ms write /w/a.go\n"
		failed  = "Jan 31 09:00:03 agent@box    exit 2     12ms $ make test\n"
		denied  = "Jan 31 09:00:04 agent@box    DENY            [no_push] $ git push\n"
		running = `Jan 31 09:00:05 agent@task-2 no result       $ echo \x1b[2J\nxxxxxxxxxxxxxxxxxx…` + "\n"
	)
	for flags, want := range map[string]string{
		"":                  edit + failed + denied + running,
		"--failed":          failed + denied,
		"--tail 2":          denied + running,
		"--failed --tail 1": denied,
		"--tail 0":          "",
		"--sandbox task-*":  edit + running,
	} {
		got := ""
		for lines := onTerminal(t.Context(), t, append([]string{"audit", dir}, strings.Fields(flags)...)...); lines.Scan(); {
			got += lines.Text() + "\n"
		}
		if got != want {
			t.Errorf("%q: got\n%s\nwant\n%s", flags, got, want)
		}
	}

	missed := onTerminal(t.Context(), t, "audit", record(t,
		`"event":"call","id":"a","verdict":"allow","rule":"permit_work","op":"insert","path":"/a"`,
		`"event":"result","id":"a","error":"not_found","reason":"no file"`))
	if missed.Scan(); !strings.HasSuffix(missed.Text(), "failed          [not_found] insert /a (no file)") {
		t.Errorf("an edit that failed: got %q", missed.Text())
	}

	lines := onTerminal(t.Context(), t, "audit", dir, "--follow", "--tail=1")
	if lines.Scan(); lines.Text()+"\n" != running {
		t.Fatalf("--follow began with %q", lines.Text())
	}
	file, err := os.OpenFile(filepath.Join(strings.TrimPrefix(dir, "--state-dir="), "audit.jsonl"), os.O_APPEND|os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	_, _ = io.WriteString(file, `{"v":1,"seq":7,"event":"result","id":"d","exit_code":124,"timed_out":true}`+"\n")
	if lines.Scan(); !strings.Contains(lines.Text(), "timed out       $ echo") {
		t.Errorf("--follow went on with %q", lines.Text())
	}
}

func TestAuditInAPipe(t *testing.T) {
	dir := sampleRecord(t)
	const want = `2026-01-31T09:00:03.000Z result id=a sandbox=box client=agent exit=2 took=12.3ms command="make test"
2026-01-31T09:00:04.000Z call DENY id=c sandbox=box client=agent rule=no_push exit=126 error=denied command="git push"
`
	if got := sandgate(t, nil, "audit", dir); !strings.Contains(got.stdout, want) || strings.Count(got.stdout, "\n") != 6 {
		t.Errorf("with no flags: got %+v", got)
	}
	for _, flags := range []string{"--failed", "--sandbox=b?x --tail=2"} {
		if got := sandgate(t, nil, append([]string{"audit", dir}, strings.Fields(flags)...)...); got != (outcome{stdout: want}) {
			t.Errorf("%s: got %+v", flags, got)
		}
	}
	expect(t, "audit --tail=-1 "+dir, 2, "--tail must")
	expect(t, "audit --sandbox=[ "+dir, 2, "not a pattern")
	expect(t, "audit --verify --failed "+dir, 2, "no filter")
}
