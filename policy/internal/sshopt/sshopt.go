// Package sshopt reads the options given to SSH clients.
package sshopt

import (
	"path"
	"strings"

	"github.com/sandgate/sandgate/policy/internal/fact"
	"github.com/sandgate/sandgate/policy/internal/files"
	"github.com/sandgate/sandgate/policy/internal/program"
	"github.com/sandgate/sandgate/policy/internal/wrap"
)

// Register adds this package's readers.
func Register(t *program.Table) {
	t.Add("ssh slogin", readSSH(wrap.SSHValueFlags))
	t.Add("autossh", readSSH(wrap.SSHValueFlags+" -M"))
	t.Add("scp", readTransfer(files.SCPValueFlags))
	t.Add("sftp", readTransfer(files.SCPValueFlags+" -B -b -R -s"))
	t.Add("ssh-copy-id", readTransfer("-F -o -p -t"))
	t.Add("sshfs", func(c *program.Call, r *program.Report) {
		for _, list := range (program.Flags{Value: "-o -p -F"}).Parse(c.Args[1:]).Values("-o") {
			for option := range strings.SplitSeq(string(list), ",") {
				addOption(c, r, program.Word(option))
			}
		}
	})
	t.Add("rsync", func(c *program.Call, r *program.Report) {
		p := program.Flags{Value: files.RsyncValueFlags}.Parse(c.Args[1:])
		if shell := p.ValueOr("-e --rsh", c.Env["RSYNC_RSH"]); shell != "" {
			run := c.Script(shell)
			run.Stdin = ""
			run.Setenv("RSYNC_RSH=")
			r.Runs = append(r.Runs, run)
		}
	})
}

// readSSH reads the options before and after the host, but not the command's.
func readSSH(valueFlags string) program.Reader {
	flags := program.Flags{Value: valueFlags, StopAtOperand: true}
	return func(c *program.Call, r *program.Report) {
		p := flags.Parse(c.Args[1:])
		addOptions(c, r, p)
		if len(p.Operands) > 0 {
			addOptions(c, r, flags.Parse(p.Operands[1:]))
		}
	}
}

func readTransfer(valueFlags string) program.Reader {
	return func(c *program.Call, r *program.Report) {
		p := program.Flags{Value: valueFlags}.Parse(c.Args[1:])
		addOptions(c, r, p)
		// These name a local program to run in place of ssh.
		if o, ok := p.Last("-S -D"); ok && o.Value.Known() && !program.InList("ssh sftp-server", path.Base(string(o.Value))) {
			r.Add(fact.SSHOption{Name: strings.ToLower(o.Name), RunsCommand: true})
		}
	}
}

func addOptions(c *program.Call, r *program.Report, p program.Parsed) {
	for _, o := range p.Options {
		switch o.Name {
		case "-o":
			addOption(c, r, o.Value)
		case "-I":
			addOption(c, r, "PKCS11Provider="+o.Value)
		case "-F":
			if config := c.Open(o.Value); config != program.Unknown {
				for line := range strings.Lines(string(config)) {
					addOption(c, r, program.Word(line))
				}
			}
		}
	}
}

// addOption reports one option, written as a line of ssh_config.
func addOption(c *program.Call, r *program.Report, option program.Word) {
	const separators = "= \t\r\n"
	name, value := strings.TrimLeft(string(option), separators), ""
	if i := strings.IndexAny(name, separators); i >= 0 {
		name, value = name[:i], strings.Trim(name[i:], separators)
	}
	name = strings.ToLower(strings.ReplaceAll(program.Word(name).String(), "\"", ""))
	if name == "" || name[0] == '#' {
		return
	}
	f := fact.SSHOption{Name: name}
	switch setting := strings.ToLower(strings.Trim(value, "\"")); name {
	case "proxycommand", "localcommand", "knownhostscommand", "pkcs11provider", "securitykeyprovider", "xauthlocation":
		f.RunsCommand = setting != "none" && (name != "securitykeyprovider" || setting != "internal")
	case "permitlocalcommand":
		f.RunsCommand = setting == "yes" || setting == "true"
	case "match":
		f.RunsCommand = program.InList(setting, "exec") || program.InList(setting, "!exec")
	case "remotecommand":
		run := c.Script(program.Word(value))
		run.Remote, run.Dir, run.Env = true, program.Unknown, nil
		r.Runs = append(r.Runs, run)
	}
	r.Add(f)
}
