package cli

import (
	"cmp"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/localfs"
	"github.com/sandgate/sandgate/internal/quote"
	"github.com/sandgate/sandgate/policy"
)

type checkFlags struct {
	policies, protected, disabled []string
	script, configFile            string
	batch, explain, unlocked      bool
	scope                         policy.Scope
}

func newCheckCommand() *cobra.Command {
	var f checkFlags
	cmd := &cobra.Command{
		Use:   "check {-- ARGV... | -c SCRIPT | --batch}",
		Short: "Show what a policy says of a command, without running it",
		Long: `Show what a policy says of a command. Nothing runs, and no gateway is needed.
The exit code is 0 if it is allowed, 1 if it is denied, and 2 on an error.

--batch reads lines of {"command", "cwd"?} and writes, in order, lines of
{"verdict", "rule", "reason"}. cwd is also the workspace (default /workspace).`,
		Example: `  sandgate check -- git push origin main
  sandgate check --policy read-only --explain -c 'git log | head'
  sandgate check --config sandgate.yaml --sandbox box --unlocked -- git push origin topic`,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.policies, "policy", nil, "judge by this built-in policy or Cedar file, as `NAME|FILE` (repeatable; default merge-locked)")
	flags.StringVarP(&f.script, "command", "c", "", "judge this shell `SCRIPT`")
	flags.BoolVar(&f.batch, "batch", false, "judge each line of JSON on stdin")
	flags.BoolVar(&f.explain, "explain", false, "also list each command found, and the rule that decided it")
	flags.StringVar(&f.configFile, "config", "", "take the policy and its settings from this configuration `FILE`")
	flags.BoolVar(&f.unlocked, "unlocked", false, "judge as when the sandbox is unlocked (the default policy is then merge-unlocked)")
	flags.StringArrayVar(&f.protected, "protected-branch", nil, "protect the branches that match `GLOB` (repeatable; default main and master)")
	flags.StringArrayVar(&f.disabled, "disable-rule", nil, "leave out the rule with this `ID` (repeatable)")
	flags.StringVar(&f.scope.Workspace, "cwd", "", "the working `DIR`, which is also the workspace (default /workspace)")
	flags.StringVar(&f.scope.Client, "client", "", "ask as the client with this `NAME`")
	flags.StringVar(&f.scope.Sandbox, "sandbox", "", "ask about the sandbox with this `NAME`")
	flags.StringVar(&f.scope.Tool, "tool", "sandbox_bash", "ask as a call of the tool with this `NAME`")
	cmd.SetFlagErrorFunc(commandFlagError)
	return cmd
}

func (f *checkFlags) run(cmd *cobra.Command, argv []string) error {
	given := 0
	for _, isGiven := range []bool{len(argv) > 0, cmd.Flags().Changed("command"), f.batch} {
		if isGiven {
			given++
		}
	}
	if given != 1 {
		return usagef("give one of -- ARGV..., -c SCRIPT and --batch")
	}
	c, err := f.checker(cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	if f.batch {
		return c.batch(cmd.InOrStdin(), cmd.OutOrStdout())
	}
	v, steps := c.evaluate(cmp.Or(f.script, quote.Words(argv...)))
	lines := []string{verdictLine(v), v.Reason}
	if len(steps) > 0 {
		lines = append(lines, "", "Commands found:")
	}
	for _, step := range steps {
		lines = append(lines, "  "+verdictLine(step))
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), strings.Join(lines, "\n"))
	if err == nil && !v.Allowed {
		return exitCode(1)
	}
	return err
}

// A checker judges scripts as the flags ask.
type checker struct {
	set     *policy.Set
	scope   policy.Scope
	explain bool
}

func (f *checkFlags) checker(stderr io.Writer) (checker, error) {
	c := checker{scope: f.scope, explain: f.explain}
	if dir := c.scope.Workspace; dir != "" && !path.IsAbs(dir) {
		return c, usagef("--cwd %q is not an absolute path", dir)
	}
	settings := config.Policy{Locked: []string{"merge-locked"}, Unlocked: []string{"merge-unlocked"}}
	hasForge := true // unless a configuration shows otherwise
	if f.configFile != "" {
		var err error
		if settings, hasForge, err = configuredPolicy(f.configFile, &c.scope); err != nil {
			return c, err
		}
	}
	if settings.Mode == config.ModeLogOnly {
		_, _ = fmt.Fprintln(stderr, "sandgate: the policy's mode is log_only, so the gateway would log a denial and run the command")
	}
	if f.policies != nil {
		settings.Locked, settings.Unlocked = f.policies, f.policies
	}
	if hasForge && slices.Contains(slices.Concat(settings.Locked, settings.Unlocked), "pull-request") {
		c.scope.GHGate, c.scope.GitGate = true, policy.AnyRemote
	}
	for _, entry := range f.protected {
		if err := config.CheckProtectedBranch(entry); err != nil {
			return c, usagef("--protected-branch: %v", err)
		}
	}
	if f.protected != nil {
		settings.ProtectedBranches = f.protected
	}
	settings.DisableRules = slices.Concat(settings.DisableRules, f.disabled)
	c.scope.Locked, c.scope.Workspace = !f.unlocked, cmp.Or(c.scope.Workspace, "/workspace")
	c.scope.TempDir = "/tmp/sandgate/tmp" // It stands for the private one that each sandbox has.
	c.scope.Files = localfs.Files{}
	if c.scope.Tool == "sandbox_shell" {
		c.scope.Tool = "sandbox_bash"
	}
	rules, err := settings.Rules(c.scope.Locked)
	if err != nil {
		return c, err
	}
	if c.set, err = policy.Compile(rules); err != nil {
		return c, err
	}
	for _, id := range f.disabled {
		if ids := c.set.Rules(); !slices.Contains(ids, id) {
			return c, fmt.Errorf("--disable-rule: the policy has no rule %q; its rules are %s", id, strings.Join(ids, ", "))
		}
	}
	return c, nil
}

// configuredPolicy returns the policy of scope.Sandbox, or of the file's only sandbox.
// It fills in the scope's sandbox and workspace from the file.
func configuredPolicy(file string, scope *policy.Scope) (_ config.Policy, hasForge bool, _ error) {
	cfg, err := config.Load(file)
	if err != nil {
		return config.Policy{}, false, err
	}
	if scope.Client != "" && !slices.ContainsFunc(cfg.Clients, func(c config.Client) bool { return c.Name == scope.Client }) {
		return config.Policy{}, false, fmt.Errorf("--client: %s has no client %q", file, scope.Client)
	}
	var names []string
	for _, s := range cfg.Sandboxes {
		if s.Name == scope.Sandbox || scope.Sandbox == "" && len(cfg.Sandboxes) == 1 {
			scope.Sandbox, scope.Workspace = s.Name, cmp.Or(scope.Workspace, s.WorkingDir)
			return s.Policy, slices.ContainsFunc(cfg.Forges, func(f config.Forge) bool { return f.Serves(s.Name) }), nil
		}
		names = append(names, s.Name)
	}
	if len(names) == 0 {
		return cfg.Policy, len(cfg.Forges) > 0, nil
	}
	return config.Policy{}, false, usagef("give --sandbox one of the sandboxes in %s: %s", file, strings.Join(names, ", "))
}

// evaluate returns the verdict on text and, with --explain, on each of its commands.
func (c checker) evaluate(text string) (whole policy.Verdict, steps []policy.Verdict) {
	script := policy.Script{Text: text, Shell: "bash"}
	if c.explain {
		steps = c.set.Explain(c.scope, script)
	}
	return c.set.Script(c.scope, script), steps
}

func verdictLine(v policy.Verdict) string {
	command := strings.NewReplacer("\n", `\n`, "\r", `\r`, "\x1b", `\e`).Replace(v.Command)
	return fmt.Sprintf("%s rule=%s command=%s", strings.ToUpper(verdictWord(v)), v.Rule, command)
}

func verdictWord(v policy.Verdict) string {
	if v.Allowed {
		return "allow"
	}
	return "deny"
}
