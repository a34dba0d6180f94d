// Package readonly marks the plain commands that change nothing.
package readonly

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/policy/internal/program"
)

// Register adds this package's readers. It goes after every other package's,
// since it also takes the mark away.
func Register(t *program.Table) {
	t.Add(": true false test [ cd pwd echo printf exit return break continue shift set export local unset read command eval type which sleep "+
		"ls cat head tail wc grep egrep fgrep cut tr nl tac rev od comm cmp diff paste stat du df basename dirname realpath readlink "+
		"base64 md5sum sha1sum sha256sum jq seq id whoami uname printenv",
		func(_ *program.Call, r *program.Report) { r.ReadOnly = true })
	t.Add("sort", unless("-o --output --compress-program"))
	t.Add("rg", unless("--pre --hostname-bin"))
	t.Add("find", func(c *program.Call, r *program.Report) {
		r.ReadOnly = known(c) && !slices.ContainsFunc(c.Args, func(arg program.Word) bool {
			return program.Listed("-delete -fls", arg) || arg.HasPrefix("-fprint")
		})
	})
	t.Add("uniq", func(c *program.Call, r *program.Report) {
		r.ReadOnly = known(c) && len(program.Flags{Value: "-f -s -w"}.Parse(c.Args[1:]).Operands) < 2
	})
	printsLines := regexp.MustCompile(`^\d+(,(\d+|\$))?p$`)
	t.Add("sed", func(c *program.Call, r *program.Report) {
		p := program.Flags{}.Parse(c.Args[1:])
		r.ReadOnly = known(c) && len(p.Options) == 1 && p.Has("-n") && len(p.Operands) > 0 && printsLines.MatchString(string(p.Operands[0]))
	})
	t.AddForAll(distrustEnv)
}

func known(c *program.Call) bool { return program.Join(c.Args, "").Known() }

// unless marks a program that only reads without the given options.
func unless(options string) program.Reader {
	return func(c *program.Call, r *program.Report) {
		r.ReadOnly = known(c) && !program.Flags{Plain: options, Abbreviated: true}.Parse(c.Args[1:]).Has(options)
	}
}

// distrustEnv takes the mark away where a variable could pick other code to run.
func distrustEnv(c *program.Call, r *program.Report) {
	for name := range c.Env {
		steersGit := strings.HasPrefix(name, "GIT_") && !program.Listed("GIT_PAGER GIT_TERMINAL_PROMPT GIT_OPTIONAL_LOCKS", name)
		if steersGit || strings.HasPrefix(name, "LD_") ||
			program.Listed("PATH HOME XDG_CONFIG_HOME BASH_ENV ENV PAGER GH_PAGER RIPGREP_CONFIG_PATH", name) {
			r.ReadOnly = false
		}
	}
}
