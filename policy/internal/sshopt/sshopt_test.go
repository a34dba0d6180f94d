package sshopt_test

import (
	"testing"

	"github.com/sandgate/sandgate/policy/internal/policytest"
)

func TestOptionsThatRunCommands(t *testing.T) {
	policytest.Expect(t, "merge-locked", `
		forbid_ssh_command_option ssh h.example -o 'proxycommand id'
		forbid_ssh_command_option sftp -voKnownHostsCommand=id h.example
		forbid_ssh_command_option rsync -ave 'ssh -o ProxyCommand=id' a h.example:
		forbid_ssh_command_option git -c core.sshCommand='ssh -o ProxyCommand=id' fetch
		allow ssh -o ProxyCommand=none h.example
		allow ssh h.example grep -o ProxyCommand config
		forbid_ssh_command_option RSYNC_RSH='ssh -o ProxyCommand=id' rsync a h.example:
		forbid_ssh_command_option ssh -F <(echo ' ProxyCommand = id') h.example
		forbid_ssh_command_option sshfs -o ro,ProxyCommand=id h.example: mnt
		forbid_ssh_command_option scp -S ./run a h.example:
		forbid_git_push ssh -o RemoteCommand='git push' h.example
		allow ssh -J jump.example -o PermitLocalCommand=no h.example
	`)
}
