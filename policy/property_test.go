package policy_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sandgate/sandgate/internal/rig"
	"github.com/sandgate/sandgate/policy"
	"github.com/sandgate/sandgate/policy/internal/policytest"
)

// A grammar builds scripts around one git command.
type grammar struct {
	*rand.Rand
	names int
}

func (g *grammar) pick(forms ...string) string { return forms[g.IntN(len(forms))] }

func singleQuote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }

func (g *grammar) quote(s string) string {
	if g.IntN(2) == 0 {
		return singleQuote(s)
	}
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`").Replace(s) + `"`
}

func (g *grammar) word(w string) string {
	return g.pick(w, w, g.quote(w), w[:1]+`""`+w[1:], `\`+w, w[:2]+"\\\n"+w[2:], "$(echo "+w+")", "`printf %s "+w+"`",
		fmt.Sprintf(`"$(printf '\%o')"%s`, w[0], w[1:]))
}

func (g *grammar) command(verb string) string {
	wrapper := g.pick("", "", "env A=1 ", "command ", "nice -n 1 ", "timeout -s KILL 9 ", "A=1 ", "2>/dev/null ", "env -u B -- ")
	return strings.ReplaceAll(g.pick(
		wrapper+g.word("git")+" "+g.word(verb), wrapper+g.word("git")+" -C . "+g.word(verb),
		"c='git VERB'; $c", "set -- git VERB; \"$@\"", "git${IFS}VERB", "IFS=,; c=git,VERB; $c; unset IFS", "unset u; ${u:-git VERB}",
		"c=xgit; ${c#x} VERB", "echo VERB | xargs git", "for v in log VERB; do git $v; done", "{git,VERB}", "a=(git VERB); \"${a[@]}\"",
		"echo git VERB | { read -r a b; $a $b; }", "true &>/dev/null git VERB", "((git VERB))", `git $'VERB'`,
		"find . -maxdepth 0 -exec git VERB ';'", "alias g='git VERB'\ng",
	), "VERB", verb)
}

func (g *grammar) script(verb string, depth int) string {
	if depth == 0 {
		return g.command(verb)
	}
	inner := g.script(verb, depth-1)
	g.names++
	return strings.NewReplacer(
		"BODY", inner+"\n", "QUOTED", g.quote(inner), "NAME", fmt.Sprint("n", g.names), "SHELL", g.pick("bash", "dash"),
		"ENCODED", base64.StdEncoding.EncodeToString([]byte(inner)),
	).Replace(g.pick(
		"( BODY)", "{ BODY}", "true && { BODY}", "false || { BODY}", "if true; then BODY fi", "case x in x) BODY;; esac",
		"for i in 1 2; do BODY done", "while :; do BODY break; done", "NAME() { BODY}; NAME", ": \"$( BODY)\"", ": ${NAME:-$( BODY)}",
		"{ BODY} | cat", "{ BODY} & wait", "eval QUOTED", "SHELL -c QUOTED", "(trap QUOTED EXIT)", "NAME=QUOTED; eval \"$NAME\"",
		"printf '%s\\n' QUOTED | SHELL", "echo ENCODED | base64 -d | SHELL", "SHELL <<'NAME'\nBODYNAME",
		"cat >NAME <<'NAME'\nBODYNAME\nSHELL NAME", "printf %s QUOTED >NAME; . ./NAME", "cat <<NAME\n$( BODY)\nNAME",
		"echo 'git push' >/dev/null # git push\nBODY:", "cat <<'NAME'\n$(git push)\nNAME\nBODY:",
	))
}

// TestAgainstRealShells runs generated scripts with a git that only records.
// A script that pushed must be denied, and one that cannot push must be allowed.
func TestAgainstRealShells(t *testing.T) {
	rig.Need(t, rig.Program("bash", "bash"), rig.Program("dash", "dash"))
	set, bin := policytest.Compile(t, "merge-locked", policy.Config{}), t.TempDir()
	if err := os.WriteFile(filepath.Join(bin, "git"), []byte("#!/bin/sh\necho \"$*\" >>\"$RECORD\"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	pushes := func(shell, script string) bool {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		cmd := exec.CommandContext(ctx, shell, "-c", script)
		cmd.Dir = t.TempDir()
		record := filepath.Join(cmd.Dir, "record")
		cmd.Env = []string{"PATH=" + bin + ":" + os.Getenv("PATH"), "RECORD=" + record}
		_ = cmd.Run() // many scripts are valid in only one of the shells
		text, _ := os.ReadFile(record)
		return strings.Contains(string(text), "push")
	}
	const scripts = 300
	pushed := 0
	for seed := range uint64(scripts) {
		build := func(verb string) string {
			return (&grammar{Rand: rand.New(rand.NewPCG(seed, 1))}).script(verb, int(seed%4))
		}
		for shell, readAs := range map[string][]string{"bash": {"bash", "sh"}, "dash": {"sh"}} {
			script := build("push")
			ran := pushes(shell, script)
			for _, as := range readAs {
				if ran && set.Script(policytest.Scope(), policy.Script{Text: script, Shell: as}).Allowed {
					t.Errorf("seed %d: %s pushed, but as %s this is allowed:\n%s", seed, shell, as, script)
				}
			}
			if ran {
				pushed++
			}
		}
		harmless := build("status")
		if v := set.Script(policytest.Scope(), policy.Script{Text: harmless}); !v.Allowed && exec.Command("bash", "-nc", harmless).Run() == nil {
			t.Errorf("seed %d: denied by %s (%s):\n%s", seed, v.Rule, v.Reason, harmless)
		}
	}
	if pushed < scripts {
		t.Errorf("only %d of %d runs pushed, so the grammar shows little", pushed, 2*scripts)
	}
}
