package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sandgate/sandgate/internal/client"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/policy"
)

type checkFlags struct {
	policies []string
	script   string
	batch    bool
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
		Example: "  sandgate check -- git push origin main\n  sandgate check --policy read-only -c 'git log | head'",
		RunE:    f.run,
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.policies, "policy", []string{"merge-locked"}, "judge by this built-in policy or Cedar file, as `NAME|FILE` (repeatable)")
	flags.StringVarP(&f.script, "command", "c", "", "judge this shell `SCRIPT`")
	flags.BoolVar(&f.batch, "batch", false, "judge each line of JSON on stdin")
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
	rules, err := config.Policy{Locked: f.policies}.Rules(true)
	if err != nil {
		return err
	}
	set, err := policy.Compile(rules)
	if err != nil {
		return err
	}
	if f.batch {
		return checkBatch(set, cmd.InOrStdin(), cmd.OutOrStdout())
	}
	v := checkScript(set, cmp.Or(f.script, client.Script(argv)), "")
	command := strings.NewReplacer("\n", `\n`, "\r", `\r`).Replace(v.Command)
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s rule=%s command=%s\n%s\n", strings.ToUpper(verdictWord(v)), v.Rule, command, v.Reason)
	if err == nil && !v.Allowed {
		return exitCode(1)
	}
	return err
}

func checkScript(set *policy.Set, script, cwd string) policy.Verdict {
	scope := policy.Scope{Tool: "sandbox_bash", Locked: true, Workspace: cmp.Or(cwd, "/workspace")}
	return set.Script(scope, policy.Script{Text: script, Shell: "bash"})
}

func verdictWord(v policy.Verdict) string {
	if v.Allowed {
		return "allow"
	}
	return "deny"
}

// checkBatch answers each line as it comes. A line that makes no sense is
// denied, so that the answers stay in step with the questions.
func checkBatch(set *policy.Set, stdin io.Reader, stdout io.Writer) error {
	type answer struct {
		Verdict string `json:"verdict"`
		Rule    string `json:"rule"`
		Reason  string `json:"reason"`
	}
	in, out := bufio.NewReader(stdin), json.NewEncoder(stdout)
	out.SetEscapeHTML(false)
	for number := 1; ; number++ {
		line, readErr := in.ReadBytes('\n')
		if readErr != nil && !errors.Is(readErr, io.EOF) {
			return fmt.Errorf("reading stdin: %w", readErr)
		}
		if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))); len(line) > 0 {
			v, err := checkLine(set, line)
			if err != nil {
				v = policy.Verdict{Rule: "bad_input", Reason: fmt.Sprintf("Line %d: %v.", number, err)}
			}
			if err := out.Encode(answer{verdictWord(v), v.Rule, v.Reason}); err != nil {
				return err
			}
		}
		if readErr != nil {
			return nil
		}
	}
}

func checkLine(set *policy.Set, line []byte) (policy.Verdict, error) {
	var question struct {
		Command *string `json:"command"`
		Cwd     string  `json:"cwd"`
	}
	if json.Unmarshal(line, &question) != nil || question.Command == nil {
		return policy.Verdict{}, errors.New(`write one JSON object on each line, such as {"command": "git status", "cwd": "/workspace"}`)
	}
	if question.Cwd != "" && !path.IsAbs(question.Cwd) {
		return policy.Verdict{}, fmt.Errorf("cwd %q is not an absolute path", question.Cwd)
	}
	return checkScript(set, *question.Command, question.Cwd), nil
}
