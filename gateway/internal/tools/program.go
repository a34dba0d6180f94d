package tools

import (
	"context"
	"fmt"
	"strings"

	"github.com/sandgate/sandgate/gateway/internal/call"
	"github.com/sandgate/sandgate/internal/escape"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/quote"
)

// RunProgram runs p.Argv as the sandbox's main program, such as an agent. It has no time limit, and
// keeps its exit code whatever it was refused on the way. Where there is a spawn check, that judges
// it in place of the script check, so it loses only the steps that are forbidden.
func (a Access) RunProgram(ctx context.Context, p Process) (Exit, error) {
	if len(p.Argv) == 0 || p.Argv[0] == "" {
		return Exit{}, a.Fail(ctx, a.Sandbox, toolBash, fault.New(fault.BadInput, "nothing ran: no program is named"))
	}
	return a.run(ctx, toolBash, &command{
		mainProgram: true, argv: p.Argv, cwd: p.Cwd, env: p.Env, terminal: p.Terminal,
		moreStdin: p.Stdin, stdout: p.Stdout, stderr: p.Stderr, output: call.Exact, signals: p.Signals,
	})
}

// execScript returns shell code that becomes argv. The spawn check does not judge a
// command's first program, which this makes the shell.
func execScript(argv []string) string {
	name := quote.Words(argv[0])
	exists := "command -v -- " + name + " >/dev/null"
	if strings.Contains(argv[0], "/") {
		exists = "[ -e " + name + " ]"
	}
	return fmt.Sprintf(`%s || { printf 'sandgate: %%s: no such program in the sandbox (PATH is %%s)\n' %s "$PATH" >&2; exit %d; }; set -- %s; %sexec %s "$@"`,
		exists, quote.Words(escape.Text(argv[0])), fault.ExitNotFound, quote.Words(argv[1:]...), agentScript(argv[0]), name)
}
