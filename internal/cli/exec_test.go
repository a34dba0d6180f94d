package cli_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/sandgate/sandgate/internal/cli"
	"github.com/sandgate/sandgate/internal/serve/servetest"
)

func pipe(t *testing.T) (r, w *os.File) {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = r.Close(), w.Close() })
	return r, w
}

func TestExecAnswersWhileStdinIsOpen(t *testing.T) {
	startAsDefault(t)
	stdin, feed := pipe(t)
	output, stdout := pipe(t)
	go func() {
		cli.Run(t.Context(), []string{"exec", "box", "-c", "echo ready; cat; echo end"}, stdin, stdout, stdout)
		_ = stdout.Close()
	}()
	lines := bufio.NewScanner(output)
	for _, step := range []struct{ want, send string }{{"ready", "one\n"}, {"one", "two\n"}, {"two", ""}, {"end", ""}} {
		if lines.Scan(); lines.Text() != step.want {
			t.Fatalf("got %q, want %q", lines.Text(), step.want)
		}
		if _, _ = feed.WriteString(step.send); step.send == "" {
			_ = feed.Close()
		}
	}
}

func TestExecStdin(t *testing.T) {
	g := startAsDefault(t)
	text := strings.NewReader
	endless := func() io.Reader { return rand.NewChaCha8([32]byte{}) }
	silent := func() io.Reader { r, _ := pipe(t); return r }
	broken := func(start string) io.Reader {
		return io.MultiReader(text(start), iotest.ErrReader(errors.New("bad disk")))
	}
	for _, c := range []struct {
		name          string
		stdin         io.Reader
		flags, script string
		code          int
		want          string
	}{
		{"over the body limit", io.LimitReader(endless(), servetest.MaxBody+1), "", "wc -c", 0, strconv.Itoa(servetest.MaxBody + 1)},
		{"endless", endless(), "", "head -c 5 | wc -c", 0, "5"},
		{"endless and denied", endless(), "", "git push", 126, "forbid_git_push"},
		{"silent", silent(), "", "echo hi", 0, "hi"},
		{"silent and denied", silent(), "", "git push", 126, "forbid_git_push"},
		{"silent with a timeout", silent(), "--timeout=0.1", "cat", 124, "timed out"},
		{"a script that never ends", silent(), "--timeout=0.1", "bash", 125, "did not end within"},
		{"-n", text("data"), "-n", "echo \"<$(cat)>\"", 0, "<>"},
		{"-i", text("data"), "-i", "cat", 0, "data"},
		{"a script", text("echo $((6*7))"), "", "bash", 0, "42"},
		{"a denied script", text("touch wrong\ngit push"), "", "bash", 126, "forbid_git_push"},
		{"broken data", broken("half"), "", "cat >/dev/null && touch wrong", 125, "read stdin: bad disk"},
		{"a broken script", broken("touch wrong\n"), "", "bash", 125, "read stdin: bad disk"},
		{"a session", text("sub"), "--session=s", "d=$(cat); mkdir $d; cd $d; rmdir ../$d", 0, ""},
		{"a session whose directory is gone", text("all of it"), "--session=s", "cat", 0, "all of it"},
	} {
		got := sandgate(t, c.stdin, append([]string{"exec", "box", "-c", c.script}, strings.Fields(c.flags)...)...)
		if got.code != c.code || !strings.Contains(got.stdout+got.stderr, c.want) {
			t.Errorf("%s: got %+v, want %d with %q", c.name, got, c.code, c.want)
		}
	}
	if got := sandgate(t, silent(), "exec", "absent", "--", "true"); got.code != 125 || !strings.Contains(got.stderr, "absent") {
		t.Errorf("an unknown sandbox: got %+v", got)
	}
	g.Stop()
	if _, err := os.Stat(filepath.Join(g.Workspace, "wrong")); err == nil {
		t.Error("a command went on after its input was denied or broke off")
	}
}

func TestExecThatLeavesEndsACommandWithUnreadStdin(t *testing.T) {
	sleeper := startAsDefault(t).Sleeper("deaf")
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		cli.Run(ctx, []string{"exec", "box", "-c", "head -c 1000000 >/dev/null; echo; sleep 0.3; " + sleeper.Script}, rand.NewChaCha8([32]byte{}), io.Discard, io.Discard)
	}()
	sleeper.Await(true)
	leave()
	<-ended
	sleeper.Await(false)
}

func TestExecWithSilentStdinNoticesALostGateway(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = bufio.NewReader(r.Body).ReadString('\n')
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_ = conn.Close()
		}
	}))
	defer server.Close()
	t.Setenv("SANDGATE_URL", server.URL)
	t.Setenv("SANDGATE_TOKEN", "any")
	silent, _ := pipe(t)
	if got := sandgate(t, silent, "exec", "box", "--", "cat"); got.code != 125 || !strings.Contains(got.stderr, "outcome is unknown") {
		t.Errorf("got %+v", got)
	}
}

func TestStdinLinesThatAreBadOrUnfinished(t *testing.T) {
	g := startAsDefault(t)
	const start = `{"command":"cat"}` + "\r\n\n" + `{"type":"stdin","data":"a"}` + "\n"
	for body, want := range map[string]string{
		start + `{"type":"stdin_end"}`:         `"exit_code":0`,
		start:                                  "broke off",
		start + `{"type":"stdin","dta":"b"}`:   "dta",
		start + `{"type":"resize"}`:            "resize",
		start + strings.Repeat("x", 1<<20+100): "over 1 MiB",
	} {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, g.URL+"/v1/sandboxes/box/sandbox_bash", strings.NewReader(body))
		request.Header = http.Header{"Authorization": {"Bearer " + g.Token("agent")}, "Content-Type": {"application/x-ndjson"}}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		got, _ := io.ReadAll(response.Body)
		if _ = response.Body.Close(); !strings.Contains(string(got), want) {
			t.Errorf("%.90q: got %s, want %s", body, got, want)
		}
	}
}
