package cli

import (
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/sandgate/sandgate/internal/client"
	"github.com/sandgate/sandgate/internal/quote"
)

type execFlags struct {
	search               client.Search
	script, timeout, cwd string
	session              string
	env                  []string
	stdin, noStdin       bool
	terminal, shell      bool
}

func newExecCommand() *cobra.Command {
	f := execFlags{search: client.Search{Role: client.Agent}}
	cmd := &cobra.Command{
		Use:   "exec SANDBOX {-- ARGV... | -c SCRIPT}",
		Short: "Run a command in a sandbox",
		Long: `Run a command in a sandbox, stream its output and exit with its code.
124 means that it timed out, 125 that Sandgate failed, and 126 that it was denied.

Stdin is passed on as it comes, as ssh does. Give -n to leave it unread, as in
a loop that reads its own stdin.`,
		Example: "  sandgate exec box -- go test ./...\n  sandgate exec box -c 'git log | head'",
		RunE:    f.run,
	}
	addSearchFlags(cmd, &f.search)
	flags := cmd.Flags()
	flags.StringVarP(&f.script, "command", "c", "", "run this shell `SCRIPT`")
	flags.StringVar(&f.timeout, "timeout", "", "kill the command after this `TIME`: seconds, or such as 10m (default 120)")
	flags.StringVar(&f.cwd, "cwd", "", "start in this `DIR` of the sandbox")
	flags.StringVar(&f.session, "session", "", "keep the directory and exported variables among calls with this `NAME`")
	flags.StringArrayVarP(&f.env, "env", "e", nil, "set a variable, as `NAME=VALUE` (repeatable)")
	flags.BoolVarP(&f.stdin, "stdin", "i", false, "read stdin even if it is the terminal of a background job")
	flags.BoolVarP(&f.noStdin, "no-stdin", "n", false, "leave stdin unread")
	flags.BoolVarP(&f.terminal, "tty", "t", false, "give the command a terminal, and no default timeout")
	cmd.MarkFlagsMutuallyExclusive("stdin", "no-stdin")
	cmd.SetFlagErrorFunc(commandFlagError)
	return cmd
}

func (f *execFlags) run(cmd *cobra.Command, args []string) error {
	if len(args) == 0 || args[0] == "" || cmd.ArgsLenAtDash() == 0 {
		return usagef("name a sandbox before the command; `sandgate status` lists them")
	}
	f.search.Sandbox = args[0]
	command, err := f.command(args[1:])
	if err != nil {
		return err
	}
	c, err := client.Find(f.search)
	if err != nil {
		return err
	}
	in := cmd.InOrStdin()
	if f.stdin || f.shell || (!f.noStdin && mayHaveInput(in)) {
		command.Stdin = in
	}
	ctx := cmd.Context()
	if f.terminal {
		var restore func()
		if ctx, restore, err = attachTerminal(ctx, in, &command); err != nil {
			return err
		}
		defer restore()
	}
	code, err := c.Exec(ctx, f.search.Sandbox, command, cmd.OutOrStdout(), cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	if code != 0 {
		return exitCode(code)
	}
	return nil
}

func (f *execFlags) command(argv []string) (client.Command, error) {
	command := client.Command{Script: f.script, Cwd: f.cwd, Session: f.session, Shell: f.shell, Env: map[string]string{}}
	if !f.shell && (f.script == "") == (len(argv) == 0) {
		return command, usagef("give one command: either -- ARGV... or -c SCRIPT")
	}
	if len(argv) > 0 {
		command.Script = quote.Words(argv...)
	}
	// JSON would replace the bytes, and something else would run.
	for _, text := range slices.Concat(argv, f.env, []string{f.script, f.cwd, f.session}) {
		if !utf8.ValidString(text) {
			return command, usagef("%.80q is not UTF-8: pass such bytes on stdin, or write them with printf", text)
		}
	}
	for _, entry := range f.env {
		name, value, ok := strings.Cut(entry, "=")
		if !ok {
			return command, usagef("--env %q has no value: write NAME=VALUE", entry)
		}
		command.Env[name] = value
	}
	if f.timeout != "" {
		timeout, err := time.ParseDuration(f.timeout)
		if strings.Trim(f.timeout, "0123456789.") == "" {
			timeout, err = time.ParseDuration(f.timeout + "s")
		}
		if err != nil || timeout <= 0 {
			return command, usagef("--timeout %q is not a time above zero, such as 90 or 10m", f.timeout)
		}
		command.Timeout = timeout.Seconds()
	}
	return command, nil
}
