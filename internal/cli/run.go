package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/escape"
	"github.com/sandgate/sandgate/internal/serve"
)

// slowStart is how long a sandbox may take to start before the user is told why nothing shows.
const slowStart = 3 * time.Second

type runFlags struct {
	gatewayFlags
	sandbox string
}

func newRunCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run [flags] -- PROGRAM [ARG...]",
		Short: "Run an agent, or any program, inside a sandbox",
		Long: `Start a gateway for this checkout, run a program in its sandbox, and exit with
the program's code. 125 means that Sandgate failed, 126 that the program was
denied, and 127 that it was not found.

The program has your terminal, or pipes if stdin or stdout is not one. When it
ends, so does all that it started, and a few lines on stderr say what was denied
and what was pushed.`,
		Example: "  sandgate run --repo acme/app --policy pull-request --credential anthropic -- claude",
		RunE:    f.run,
	}
	f.add(cmd.Flags())
	cmd.Flags().StringVar(&f.sandbox, "sandbox", "", "with --config, run in the sandbox with this `NAME` (default: the first)")
	cmd.Flags().SetInterspersed(false) // What follows the program's name is the program's.
	cmd.SetFlagErrorFunc(commandFlagError)
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command, argv []string) error {
	if len(argv) == 0 || argv[0] == "" {
		return usagef("name a program, as in `sandgate run -- claude`")
	}
	if i := slices.IndexFunc(argv, func(word string) bool { return !utf8.ValidString(word) }); i >= 0 {
		return usagef("%.80q is not UTF-8: pass such bytes on stdin", argv[i])
	}
	f.noFile.Run, f.noFile.Program = true, argv[0]
	if n := &f.noFile; n.Workspace+n.WorkingDir+n.Docker+n.Pod+n.SSH == "" {
		n.Workspace = checkoutRoot()
	}
	load := func() (*config.Config, error) {
		cfg, err := f.load(cmd.Flags(), "sandbox")
		if err == nil && cfg.File != "" {
			cfg.SetProgram(argv[0])
		}
		return cfg, err
	}
	cfg, err := load()
	if err != nil {
		return err
	}
	sandbox, client, err := f.choose(cfg)
	if err != nil {
		return err
	}
	stderr := cmd.ErrOrStderr()
	for _, warning := range cfg.Warnings {
		warn(stderr, warning)
	}
	ctx, signals := relaySignals(cmd.Context())
	defer signals.stop()
	process := gateway.Process{
		Argv: argv, Cwd: startDir(sandbox), Env: displayEnv(sandbox),
		Stdout: cmd.OutOrStdout(), Stderr: stderr, Signals: signals.names,
	}
	defer discardAnswers(cmd.InOrStdin())
	var exit gateway.Exit
	var summary *runSummary
	err = serve.During(ctx, cfg, load, version(), func(ctx context.Context, g *gateway.Gateway) error {
		summary = followRun(g, sandbox.Name)
		access, err := startSandbox(ctx, g, client, sandbox.Name, stderr)
		if err != nil {
			return fmt.Errorf("%w\nThe gateway's log is %s", err, filepath.Join(cfg.StateDir, serve.LogFile))
		}
		if p := access.Status().Protections; p != nil && p.SpawnCheckError != "" {
			warn(stderr, "there is no spawn check, so the programs that this one starts are not judged: "+p.SpawnCheckError)
		}
		if isTerminal(stderr) {
			_, _ = fmt.Fprintf(stderr, "sandgate: to watch from a browser, run `%s` in another terminal here\n", escape.Text(serve.ConsoleCommand(cfg)))
		}
		signals.forward()
		exit, err = runAttached(ctx, access, process, cmd.InOrStdin(), signals.resume)
		return err
	})
	stopped, wasStopped := errors.AsType[stopSignal](context.Cause(ctx))
	signals.stop() // A write to stderr can block, and a signal must still end this process.
	if summary != nil {
		summary.print(stderr, cfg)
	}
	switch {
	case err != nil && wasStopped:
		return exitCode(128 + int(stopped))
	case errors.Is(err, syscall.EPIPE):
		return exitCode(128 + int(syscall.SIGPIPE))
	case err == nil && exit.Code != 0:
		return exitCode(exit.Code)
	}
	return err
}

// choose returns the sandbox to run in, and the client to run as, which is never an operator.
func (f *runFlags) choose(cfg *config.Config) (sandbox config.Sandbox, client string, err error) {
	i := slices.IndexFunc(cfg.Sandboxes, func(s config.Sandbox) bool { return f.sandbox == "" || s.Name == f.sandbox })
	switch {
	case len(cfg.Sandboxes) == 0:
		return sandbox, "", fmt.Errorf("%s has no sandbox to run in: add one under sandboxes", cfg.File)
	case i < 0:
		return sandbox, "", usagef("no sandbox is named %q; the first is %q", f.sandbox, cfg.Sandboxes[0].Name)
	}
	sandbox = cfg.Sandboxes[i]
	for _, c := range cfg.Clients {
		if !c.Operator && c.Lists(sandbox.Name) {
			return sandbox, c.Name, nil
		}
	}
	return sandbox, "", fmt.Errorf("the program runs as a client that is not an operator, and no such client in %s lists the sandbox %q", cfg.File, sandbox.Name)
}

// startSandbox returns once the sandbox is ready.
func startSandbox(ctx context.Context, g *gateway.Gateway, client, sandbox string, stderr io.Writer) (*gateway.Access, error) {
	caller, err := g.ByName(client, gateway.DoorRun)
	if err != nil {
		return nil, err
	}
	access, err := caller.Sandbox(sandbox)
	if err != nil {
		return nil, err
	}
	if isTerminal(stderr) {
		defer time.AfterFunc(slowStart, func() {
			_, _ = fmt.Fprintln(stderr, "sandgate: starting the sandbox, which takes longest the first time")
		}).Stop()
	}
	return access, access.Start(ctx)
}

func warn(stderr io.Writer, text string) {
	_, _ = fmt.Fprintln(stderr, "sandgate: warning:", escape.Text(text))
}

// checkoutRoot returns the top of the git checkout that holds the current directory, or "". A
// repository that takes in the user's home, as one of dotfiles does, or is another user's, does not count.
func checkoutRoot() string {
	dir, err := os.Getwd()
	if dir, _ = filepath.EvalSymlinks(dir); err != nil || dir == "" {
		return ""
	}
	home, _ := filepath.EvalSymlinks(os.Getenv("HOME"))
	for ; dir != "/" && !strings.HasPrefix(home+"/", dir+"/"); dir = filepath.Dir(dir) {
		var info unix.Stat_t
		if unix.Lstat(filepath.Join(dir, ".git"), &info) != nil {
			continue
		}
		if int(info.Uid) == os.Geteuid() {
			return dir
		}
		break
	}
	return ""
}

// startDir returns the user's current directory if that is in a local sandbox's
// workspace, and otherwise "", which is the sandbox's working directory.
func startDir(s config.Sandbox) string {
	if s.Local == nil {
		return ""
	}
	current, errCurrent := os.Getwd()
	current, errLinks := filepath.EvalSymlinks(current)
	workspace, errWorkspace := filepath.EvalSymlinks(s.WorkingDir)
	below, err := filepath.Rel(workspace, current)
	if errors.Join(errCurrent, errLinks, errWorkspace, err) != nil || below == "." || !filepath.IsLocal(below) {
		return ""
	}
	return filepath.Join(s.WorkingDir, below)
}

// displayEnv returns the user's variables that describe the screen and the language, less those that the sandbox sets.
func displayEnv(s config.Sandbox) map[string]string {
	env := map[string]string{}
	for _, name := range []string{"TERM", "COLORTERM", "COLORFGBG", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "NO_COLOR", "FORCE_COLOR", "LANG"} {
		if value := os.Getenv(name); value != "" {
			env[name] = value
		}
	}
	for _, entry := range s.Env {
		name, _, _ := strings.Cut(entry, "=")
		delete(env, name)
	}
	return env
}
