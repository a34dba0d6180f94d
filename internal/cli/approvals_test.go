package cli_test

import (
	"bufio"
	"context"
	"io"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/cli"
	"github.com/sandgate/sandgate/internal/serve/servetest"
)

func TestApprovalCommands(t *testing.T) {
	g := servetest.Start(t)
	g.RestartWithRequest("a1", "git push\x1b[2K\u202e\nfine")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	from, to := io.Pipe()
	go func() {
		cli.Run(ctx, []string{"approvals", "--watch", "--json", "--config", g.ConfigFile}, nil, to, io.Discard)
		_ = to.Close()
	}()
	watched := bufio.NewScanner(from)
	if !watched.Scan() || !strings.Contains(watched.Text(), `"git push\u001b[2K\u202e\nfine"`) {
		t.Fatalf("--watch printed %q first", watched.Text())
	}
	g.RestartWithRequest("a2", "git push -f")
	if !watched.Scan() || !strings.Contains(watched.Text(), `"id":"a2"`) {
		t.Fatalf("--watch printed %q after a restart", watched.Text())
	}

	for _, step := range []struct {
		args string
		code int
		want string
	}{
		{"approvals", 0, `command: git push\x1b[2K\u202e\nfine`},
		{"approve", 2, "give the id"},
		{"approve a3", 1, `no approval "a3"`},
		{"approve a1 --client agent", 1, "only an operator"},
		{"approve a1", 0, "approved a1"},
		{"deny a1", 1, "is approved"},
		{"deny a2 --reason no", 0, "denied a2"},
		{"approvals", 0, "No request is pending"},
		{"approvals --json", 0, `{"approvals":[]}`},
	} {
		var out strings.Builder
		code := cli.Run(ctx, append(strings.Fields(step.args), "--config", g.ConfigFile), nil, &out, &out)
		if code != step.code || !strings.Contains(out.String(), step.want) {
			t.Errorf("%s: exit %d, %q; want %d and %q", step.args, code, out.String(), step.code, step.want)
		}
	}
}
