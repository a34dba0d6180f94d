// Package sshopt reads the options given to SSH clients.
package sshopt

import (
	"strings"

	"github.com/sandgate/sandgate/policy/internal/fact"
	"github.com/sandgate/sandgate/policy/internal/program"
	"github.com/sandgate/sandgate/policy/internal/wrap"
)

// Register adds this package's readers.
func Register(t *program.Table) {
	t.Add("ssh", readSSH)
	t.Add("scp sftp", func(c *program.Call, r *program.Report) {
		state(r, program.Flags{Value: "-B -b -c -D -F -i -J -l -o -P -S -s -X"}.Parse(c.Args[1:]))
	})
	t.Add("rsync", func(c *program.Call, r *program.Report) {
		if o, ok := (program.Flags{Value: "-e --rsh"}).Parse(c.Args[1:]).Last("-e --rsh"); ok {
			r.Runs = append(r.Runs, c.Script(o.Value))
		}
	})
}

// readSSH reads the options before and after the host, but not the command's.
func readSSH(c *program.Call, r *program.Report) {
	flags := program.Flags{Value: wrap.SSHValueFlags, Leading: true}
	p := flags.Parse(c.Args[1:])
	state(r, p)
	if len(p.Operands) > 0 {
		state(r, flags.Parse(p.Operands[1:]))
	}
}

func state(r *program.Report, p program.Parsed) {
	for _, o := range p.Options {
		fields := strings.FieldsFunc(strings.ToLower(strings.ReplaceAll(o.Value.String(), `"`, "")), func(c rune) bool {
			return strings.ContainsRune("= \t\r\n", c)
		})
		if o.Name != "-o" || len(fields) == 0 {
			continue
		}
		isOff := len(fields) == 2 && fields[1] == "none"
		r.Add(fact.SSHOption{Name: fields[0], RunsCommand: !isOff && program.Listed("proxycommand localcommand knownhostscommand", fields[0])})
	}
}
