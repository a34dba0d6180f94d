// Package cli is the sandgate command line, with one file for each command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sandgate/sandgate/internal/client"
	"github.com/sandgate/sandgate/internal/fault"
)

// An exitCode is an error that sets the exit status and prints nothing.
type exitCode int

func (c exitCode) Error() string { return "exit status " + strconv.Itoa(int(c)) }

// A usageError is a command line that makes no sense.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// NewRoot returns the sandgate command, with every other below it.
func NewRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "sandgate",
		Short:         "A gateway between coding agents and the machines where their commands run",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(newServeCommand(), newExecCommand(), newShellCommand(), newMCPCommand(), newLockCommand(), newUnlockCommand(),
		newStatusCommand(), newDoctorCommand(), newSandboxCommand(), newTemplatesCommand(), newCheckCommand(), newAuditCommand(), newVersionCommand())
	root.AddCommand(newApprovalsCommand(), newApproveCommand(), newDenyCommand())
	root.AddCommand(newReloadCommand(), newConsoleCommand(), newForwardCommand())
	root.AddCommand(newBranchCommand(), newCheckpointCommand(), newUndoCommand())
	root.AddCommand(newJobsCommand(), newRunCommand())
	root.PersistentPreRunE = refuseEmptyFlags
	root.SetVersionTemplate("sandgate {{.Version}}\n")
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return usageError{err} })
	return root
}

// Run carries out the command line args and returns the exit status.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := NewRoot()
	root.SetArgs(append([]string{}, args...)) // Given nil, cobra reads os.Args.
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	_, isUsage := errors.AsType[usageError](err)
	isUsage = isUsage || cmd == root
	text := client.Describe(err)
	if isUsage {
		text += fmt.Sprintf("\nRun `%s --help` for usage.", cmd.CommandPath())
	}
	_, _ = fmt.Fprintln(stderr, text)
	runsCommand := cmd.Name() == "exec" || cmd.Name() == "shell" || cmd.Name() == "run"
	switch {
	case runsCommand && fault.From(err).ByRule():
		return fault.ExitDenied
	case runsCommand:
		// Lower codes are the command's own.
		return fault.ExitFailed
	case cmd.Name() == "check" || isUsage:
		return 2
	default:
		return 1
	}
}

// commandFlagError reports a bad flag of exec or check, where it may have been meant for the command after --.
func commandFlagError(_ *cobra.Command, err error) error {
	if strings.HasPrefix(err.Error(), "unknown ") {
		return usagef("%v; if it belongs to your command, put -- before that command", err)
	}
	return usageError{err}
}

func noArguments(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return usagef("unexpected argument %q", args[0])
	}
	return nil
}

func oneSandbox(cmd *cobra.Command, args []string) error {
	if len(args) == 0 || args[0] == "" {
		return usagef("name a sandbox; `sandgate status` lists them")
	}
	return noArguments(cmd, args[1:])
}

// addSearchFlags adds the flags by which a command finds the gateway.
func addSearchFlags(cmd *cobra.Command, search *client.Search) {
	cmd.Flags().StringVar(&search.ConfigFile, "config", "", "the gateway's configuration `FILE` (default: SANDGATE_URL and SANDGATE_TOKEN, else this directory's run, else the gateway started with no file)")
	cmd.Flags().StringVar(&search.Client, "client", "", "act as the client with this `NAME`")
}
