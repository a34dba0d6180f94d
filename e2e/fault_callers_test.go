package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// An ending is what a caller learns, at any door. code is an exit code, with 125
// for a failure that the gateway reports and -1 for no answer at all.
type ending struct {
	code int
	text string
}

func (r reply) ending() ending {
	switch {
	case r.status == 0:
		return ending{-1, string(r.body)}
	case r.status >= http.StatusInternalServerError:
		return ending{125, r.Error}
	case r.status >= http.StatusBadRequest && r.ExitCode == 0:
		return ending{r.status, r.Error}
	}
	return ending{r.ExitCode, r.Output + r.Error}
}

func (c mcpClient) ending(ctx context.Context, in input) ending {
	res, err := c.CallTool(ctx, &mcp.CallToolParams{Name: "sandbox_bash", Arguments: in})
	if err != nil {
		return ending{-1, err.Error()}
	}
	var end ending
	if res.IsError {
		end.code = 125
	}
	for _, content := range res.Content {
		if part, ok := content.(*mcp.TextContent); ok {
			end.text += part.Text
		}
	}
	return end
}

// callers returns a way to run a script with each real client.
func (s *sandbox) callers(t testing.TB, w ways) map[string]func(script string) ending {
	program := func(cmd *exec.Cmd) ending {
		out := finish(t, cmd)
		return ending{out.code, out.stdout + out.stderr}
	}
	tools := s.mcpOverHTTP(t)
	return map[string]func(string) ending{
		"http":   func(script string) ending { return s.bash(t, script).ending() },
		"mcp":    func(script string) ending { return tools.ending(t.Context(), input{"command": script}) },
		"exec":   func(script string) ending { return program(s.gateway.command(t, "exec", s.name, "-c", script)) },
		"ssh":    func(script string) ending { return program(w.sshDoor.python(t, script)) },
		"docker": func(script string) ending { return program(w.dockerDoor.python(t, script)) },
	}
}

func inBackground(call func() ending) <-chan ending {
	end := make(chan ending, 1)
	go func() {
		defer close(end)
		end <- call()
	}()
	return end
}

// uploadForever returns once the runner is writing an upload that has no end.
func (s *sandbox) uploadForever(t testing.TB, name string) <-chan ending {
	t.Helper()
	body, feed := io.Pipe()
	req := s.gateway.newRequest(t, "agent", "PUT", s.route("files?path="+url.QueryEscape(s.path(name))), body)
	end := inBackground(func() ending { return send(req).ending() })
	go func() {
		for err := error(nil); err == nil; time.Sleep(20 * time.Millisecond) {
			_, err = feed.Write(make([]byte, 4096))
		}
	}()
	s.await(t, `for fd in /proc/$PPID/fd/*; do
			case $(readlink "$fd") in "$(dirname `+s.path(name)+`)"/*) test -s "$fd" && exit; esac
		done; false`)
	return end
}

// editUntilStruck counts up in a file that ends in "edits: 0.", and calls strike
// while it does. made is how many edits succeeded, once the ending has come.
func (s *sandbox) editUntilStruck(t testing.TB, name string, made *int, strike func()) <-chan ending {
	going, struck := make(chan struct{}), make(chan struct{})
	end := inBackground(func() ending {
		for {
			r := s.edit(t, "str_replace", name, input{"old_str": fmt.Sprintf("edits: %d.", *made), "new_str": fmt.Sprintf("edits: %d.", *made+1)})
			if r.status != http.StatusOK {
				return r.ending()
			}
			if *made++; *made == 3 {
				close(going)
			}
			select {
			case <-struck:
				return ending{}
			default:
			}
		}
	})
	select {
	case <-going:
	case got := <-end:
		t.Fatalf("an edit ended with %+v before the fault", got)
	}
	strike()
	close(struck)
	return end
}
