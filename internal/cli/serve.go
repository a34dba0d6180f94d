package cli

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/serve"
)

// gatewayFlags say what serve and run start: a configuration file, or one sandbox.
type gatewayFlags struct {
	file   string
	noFile config.Flags
}

func newServeCommand() *cobra.Command {
	var f gatewayFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the gateway",
		Long: `Run the gateway, and print settings to paste into its clients.

With no configuration file it serves one sandbox on loopback, with generated
tokens. That sandbox is local unless --docker, --pod or --ssh says otherwise.

SIGHUP or sandgate reload has it read its configuration again.
SIGTERM or Ctrl-C lets running
calls finish for up to limits.drain_time, and a second one ends them at once.`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return runServe(cmd, func() (*config.Config, error) { return f.load(cmd.Flags()) })
		},
	}
	f.add(cmd.Flags())
	return cmd
}

func (f *gatewayFlags) add(flags *pflag.FlagSet) {
	noFile := &f.noFile
	flags.StringVar(&f.file, "config", "", "read the configuration from `FILE`")
	flags.StringVar(&noFile.Workspace, "workspace", "", "serve a local sandbox in `DIR`")
	flags.StringVar(&noFile.Docker, "docker", "", "serve a running `CONTAINER`")
	flags.StringVar(&noFile.Pod, "pod", "", "serve a running Kubernetes `POD`, as [namespace/]name")
	flags.StringVar(&noFile.SSH, "ssh", "", "serve the SSH host `DEST`, as [user@]host")
	flags.StringVar(&noFile.WorkingDir, "working-dir", "", "the `DIR` where commands start, in the container or on the host")
	flags.StringVar(&noFile.User, "user", "", "the `USER` that commands run as, in the container or on the host")
	flags.StringVar(&noFile.IdentityFile, "identity-file", "", "the private key `FILE` for --ssh")
	flags.BoolVar(&noFile.Unconfined, "unconfined", false, "do not isolate the local sandbox: its commands get all of your rights")
	flags.BoolVar(&noFile.NoCheckpoints, "no-checkpoints", false, "take no checkpoints unasked, so that what a command discards cannot be undone")
	flags.StringVar(&noFile.CheckpointsMaxSize, "checkpoints-max-size", "", "let checkpoints take up to `SIZE` of the disk, in place of 2g")
	flags.StringArrayVar(&noFile.Policy, "policy", nil, "a policy's `NAME` or file, in place of merge-locked (repeatable)")
	flags.StringSliceVar(&noFile.Ask, "ask", nil, "hold what `RULE` forbids, such as forbid_git_push, until an operator approves or denies it (repeatable)")
	flags.StringArrayVar(&noFile.Repos, "repo", nil, "let the sandbox use GitHub's `OWNER/NAME`, on a GITHUB_TOKEN that it never sees (repeatable)")
	flags.StringArrayVar(&noFile.Env, "env", nil, "set `NAME=VALUE` for every command (repeatable)")
	flags.StringArrayVar(&noFile.Checks, "require-check", nil, "merge a pull request of --repo only once the check `NAME` has succeeded (repeatable)")
	flags.StringSliceVar(&noFile.Reviewers, "reviewer", nil, "an `ACCOUNT` whose approval lets a pull request of --repo merge (repeatable)")
	flags.StringSliceVar(&noFile.AllowHosts, "allow-host", nil, "let the sandbox reach `HOST`, or a preset: npm, pypi, go, cargo, maven, rubygems, apt (repeatable)")
	flags.StringSliceVar(&noFile.Credentials, "credential", nil, "let the sandbox call the API `NAME` on a key that it never sees: anthropic, openai, gemini, bedrock, npm (repeatable)")
}

func runServe(cmd *cobra.Command, load func() (*config.Config, error)) error {
	reload := make(chan os.Signal, 1)
	signal.Notify(reload, syscall.SIGHUP)
	defer signal.Stop(reload)
	cfg, err := load()
	if err != nil {
		return err
	}
	ctx, forceStop, release := watchStopSignals(cmd.Context())
	defer release()
	log, level := serve.NewLogger(cmd.ErrOrStderr(), cfg.Log)
	return serve.Run(ctx, cfg, serve.Options{
		Version: version(), Log: log, Settings: cmd.OutOrStdout(),
		Reload: reload, Load: load, Level: level, ForceStop: forceStop,
	})
}

// watchStopSignals cancels ctx at the first SIGINT or SIGTERM, and closes forceStop
// at the second. A third kills the process.
func watchStopSignals(parent context.Context) (ctx context.Context, forceStop <-chan struct{}, release func()) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	ctx, stop := context.WithCancel(parent)
	second, release := context.WithCancel(context.WithoutCancel(parent))
	go func() {
		defer signal.Stop(signals)
		for _, answer := range []func(){stop, release} {
			select {
			case <-signals:
			case <-second.Done():
			}
			answer()
		}
	}()
	return ctx, second.Done(), release
}

// load returns the configuration. alsoWithFile names the command's own flags that go with --config.
func (f *gatewayFlags) load(flags *pflag.FlagSet, alsoWithFile ...string) (*config.Config, error) {
	if !flags.Changed("config") {
		return config.FromFlags(f.noFile)
	}
	var conflict error
	flags.Visit(func(flag *pflag.Flag) {
		if flag.Name != "config" && !slices.Contains(alsoWithFile, flag.Name) {
			conflict = usagef("--%s cannot be used with --config: put the setting in %s", flag.Name, f.file)
		}
	})
	if conflict != nil {
		return nil, conflict
	}
	return config.Load(f.file)
}
