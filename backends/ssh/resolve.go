package ssh

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/sshopts"
)

const maxJumps = 8

// fixedOptions gives the only value that each of these may have.
var fixedOptions = map[string]string{
	"BatchMode": "yes", "RequestTTY": "no", "RemoteCommand": "none",
	"SessionType": "default", "StdinNull": "no", "ForkAfterAuthentication": "no",
}

// settings holds the values of options under their names in lower case,
// as ssh -G prints them.
type settings map[string][]string

func (s settings) get(name string) string {
	if len(s[name]) == 0 {
		return ""
	}
	return s[name][0]
}

// resolve works out how to reach host, and the jump hosts before it.
func (b *Backend) resolve(ctx context.Context, host string, options []sshopts.Option, jumps int) (*route, error) {
	if jumps > maxJumps {
		return nil, fmt.Errorf("more than %d jump hosts: look for a ProxyJump loop in ssh_config", maxJumps)
	}
	r := &route{alias: host, checkHostKey: !b.config.AllowUnknownHosts, knownHostsFile: b.config.KnownHostsFile}
	var identity []sshopts.Option
	if path := b.config.IdentityFile; path != "" && jumps == 0 {
		if _, err := os.Stat(expandHome(path)); err != nil {
			return nil, fmt.Errorf("cannot read identity_file: %w", err)
		}
		r.identityFile = expandHome(path)
		identity = []sshopts.Option{{Name: "IdentityFile", Value: quotePath(r.identityFile)}, {Name: "IdentitiesOnly", Value: "yes"}}
	}
	// The first value of an option wins, and any of these wins over ssh_config.
	base := b.baseOptions(options)
	r.args = optionArgs(slices.Concat(options, identity, base))
	if b.config.ConfigFile != "" {
		r.args = append(r.args, "-F", expandHome(b.config.ConfigFile))
	}

	var chosen, defaults settings
	if program, err := exec.LookPath("ssh"); err == nil {
		r.program = program
		if chosen, err = querySettings(ctx, program, r.args, host); err != nil {
			return nil, err
		}
		if defaults, err = querySettings(ctx, program, append(optionArgs(base), "-F", os.DevNull), host); err != nil {
			return nil, err
		}
	} else {
		if b.config.ConfigFile != "" {
			return nil, errors.New("config_file is read by the ssh program: install the OpenSSH client, or remove the setting")
		}
		chosen, defaults = defaultSettings(host, slices.Concat(options, identity, base)), defaultSettings(host, base)
	}
	for _, name := range []string{"ProxyCommand", "KnownHostsCommand"} {
		if command := chosen.get(strings.ToLower(name)); command != "" && command != "none" && !b.config.AllowUnsafeOptions {
			return nil, fmt.Errorf("ssh_config gives %s a %s, which runs a command on this machine: remove it (ProxyJump is allowed), or set allow_unsafe_ssh_options", host, name)
		}
	}
	r.apply(chosen, defaults, options)

	if list := chosen.get("proxyjump"); list != "" && list != "none" {
		jump, jumpOptions, err := lastJump(list)
		if err != nil {
			return nil, err
		}
		if r.via, err = b.resolve(ctx, jump, jumpOptions, jumps+1); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// baseOptions returns what holds for every host unless options says otherwise.
func (b *Backend) baseOptions(options []sshopts.Option) []sshopts.Option {
	var base []sshopts.Option
	set := func(name, value string) { base = append(base, sshopts.Option{Name: name, Value: value}) }
	for _, name := range []string{"PermitLocalCommand", "ForwardAgent", "ForwardX11", "ControlMaster", "RequestTTY"} {
		set(name, "no")
	}
	set("BatchMode", "yes")
	set("ControlPath", "none")
	set("RemoteCommand", "none")
	set("ServerAliveInterval", "5")
	set("ServerAliveCountMax", "3")
	if !slices.ContainsFunc(options, func(o sshopts.Option) bool { return strings.HasSuffix(o.Name, "Forward") || o.Name == "Tunnel" }) {
		set("ClearAllForwardings", "yes")
	}
	if b.config.AllowUnknownHosts {
		set("StrictHostKeyChecking", "no")
		set("UserKnownHostsFile", os.DevNull)
		set("GlobalKnownHostsFile", os.DevNull)
		return base
	}
	set("StrictHostKeyChecking", "accept-new")
	if b.config.KnownHostsFile != "" {
		set("UserKnownHostsFile", quotePath(expandHome(b.config.KnownHostsFile)))
	}
	return base
}

func optionArgs(options []sshopts.Option) []string {
	var args []string
	for _, option := range options {
		args = append(args, "-o", option.String())
	}
	return args
}

// quotePath makes path an option's value in which ssh expands nothing.
func quotePath(path string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%").Replace(path) + `"`
}

// querySettings returns the settings that ssh would use, without connecting.
func querySettings(ctx context.Context, program string, args []string, host string) (settings, error) {
	var stderr bytes.Buffer
	cmd := sshCommand(ctx, program, slices.Concat([]string{"-G"}, args, []string{"--", host}))
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("ssh -G refused ssh_options or ssh_config (%w): %s", err, bytes.TrimSpace(stderr.Bytes()))
	}
	found := settings{}
	for line := range strings.Lines(string(output)) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		name = strings.ToLower(name)
		found[name] = append(found[name], value)
	}
	return found, nil
}

// defaultSettings returns what ssh -G would print, for a machine where ssh is not installed.
func defaultSettings(host string, options []sshopts.Option) settings {
	found := settings{}
	for _, option := range options {
		name, value := strings.ToLower(option.Name), strings.Trim(option.Value, `"`)
		if name == "hostname" {
			value = strings.ReplaceAll(value, "%h", host)
		}
		found[name] = append(found[name], value)
	}
	name := os.Getenv("USER")
	if me, err := user.Current(); err == nil {
		name = me.Username
	}
	for option, values := range (settings{
		"hostname": {strings.ToLower(host)}, "user": {name}, "port": {"22"},
		"identityfile":         {"~/.ssh/id_rsa", "~/.ssh/id_ecdsa", "~/.ssh/id_ed25519"},
		"userknownhostsfile":   {"~/.ssh/known_hosts"},
		"globalknownhostsfile": {"/etc/ssh/ssh_known_hosts"},
	}) {
		if found[option] == nil {
			found[option] = values
		}
	}
	return found
}

// lastJump returns the last host of a ProxyJump list, and the options that
// lead to it through the others.
func lastJump(list string) (string, []sshopts.Option, error) {
	comma := strings.LastIndexByte(list, ',')
	jump, err := url.Parse("ssh://" + strings.TrimPrefix(list[comma+1:], "ssh://"))
	if err != nil {
		return "", nil, fmt.Errorf("ProxyJump %q: %w", list, err)
	}
	var options []sshopts.Option
	dest := jump.Hostname()
	if name := jump.User.Username(); name != "" {
		dest = name + "@" + dest
		options = append(options, sshopts.Option{Name: "User", Value: name})
	}
	if err := sshopts.CheckDestination(dest); err != nil {
		return "", nil, fmt.Errorf("ProxyJump %q: %w", list, err)
	}
	if jump.Port() != "" {
		options = append(options, sshopts.Option{Name: "Port", Value: jump.Port()})
	}
	if comma >= 0 {
		options = append(options, sshopts.Option{Name: "ProxyJump", Value: list[:comma]})
	}
	return jump.Hostname(), options, nil
}
