package rig

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// SSHD is a private OpenSSH server on a loopback port.
//
// Started by root, it has its own accounts, processes and /tmp, like another
// host, and shares the rest of the file system. Started by anyone else, it lets
// in that user alone, with a home of its own.
type SSHD struct {
	// Addr is 127.0.0.1:Port. It stays the same across restarts.
	Addr string
	Port int
	// IdentityFile is a private key that every account accepts.
	IdentityFile string
	// HostKeyFile is the server's private key. The public one ends in .pub.
	HostKeyFile string
	// User is an account with no privileges.
	User Account
	// TcshUser logs in with tcsh, whose start-up files print Banner and put
	// ProfileTool on the PATH. It needs Tcsh.
	TcshUser Account

	dir    string
	daemon *daemon // nil while stopped
}

// An Account is a user of an SSHD.
type Account struct {
	Name string
	UID  int
	Home string
}

const (
	// Banner is what TcshUser's start-up files print.
	Banner = "Welcome to the build host"
	// ProfileTool is a program that only a login profile puts on the PATH, for
	// both accounts. It prints its own name.
	ProfileTool = "profile-tool"
)

const rootSSHDScript = `set -e
mount -t tmpfs -o mode=755 tmpfs /run
mount -t tmpfs tmpfs /tmp
mkdir /run/sshd
mount --bind "$2/passwd" /etc/passwd
mount --bind "$2/group" /etc/group
mount --bind "$2/profile" /etc/profile
"$1" -D -e -f "$2/sshd_config" &
cat >/dev/null
`

const userSSHDScript = `"$1" -D -e -f "$2/sshd_config" &
cat >/dev/null
below() { for pid in $(pgrep -P "$1"); do echo "$pid"; below "$pid"; done; }
kill -9 $! $(below $!)
wait
`

// NewSSHD starts a server that lasts as long as the test. Each of config is a
// line of sshd_config, and overrides the rig's own.
func NewSSHD(t testing.TB, config ...string) *SSHD {
	t.Helper()
	Need(t, OpenSSH)
	if os.Geteuid() == 0 {
		Need(t, Root)
	}
	s := &SSHD{dir: Dir(t)}
	s.IdentityFile = NewKey(t)
	s.HostKeyFile = NewKey(t)
	s.makeAccounts(t)

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	s.Addr, s.Port = listener.Addr().String(), listener.Addr().(*net.TCPAddr).Port
	public, err := os.ReadFile(s.IdentityFile + ".pub")
	check(t, err)
	s.write(t, "authorized_keys", string(public))
	lines := append(config[:len(config):len(config)],
		"ListenAddress "+s.Addr,
		"HostKey "+s.HostKeyFile,
		"AuthorizedKeysFile "+filepath.Join(s.dir, "authorized_keys"),
		"PidFile none", "StrictModes no", "UsePAM no", "PermitRootLogin no", "PermitUserRC no",
		"PasswordAuthentication no", "KbdInteractiveAuthentication no", "Subsystem sftp internal-sftp", s.homeOverride())
	s.write(t, "sshd_config", strings.Join(lines, "\n")+"\n")
	check(t, listener.Close())

	s.Start(t)
	t.Cleanup(func() {
		s.Stop()
		if t.Failed() {
			t.Logf("sshd's log:\n%s", s.Log())
		}
	})
	return s
}

// homeOverride keeps a user who logs in as themselves out of their real home.
func (s *SSHD) homeOverride() string {
	if os.Geteuid() == 0 {
		return ""
	}
	return "SetEnv HOME=" + s.User.Home
}

func (s *SSHD) makeAccounts(t testing.TB) {
	t.Helper()
	s.write(t, "tools/"+ProfileTool, "#!/bin/sh\necho "+ProfileTool+"\n")
	tools := filepath.Join(s.dir, "tools")
	s.write(t, "builder/.profile", "PATH=$PATH:"+tools+"\nexport PATH\n")
	s.User = Account{Name: "builder", UID: 42001, Home: filepath.Join(s.dir, "builder")}
	if os.Geteuid() != 0 {
		me, err := user.Current()
		check(t, err)
		s.User.Name, s.User.UID = me.Username, os.Geteuid()
		return
	}

	s.write(t, "cshuser/.cshrc", "echo "+Banner+"\n")
	s.write(t, "cshuser/.login", "echo "+Banner+"\nsetenv PATH ${PATH}:"+tools+"\n")
	s.TcshUser = Account{Name: "cshuser", UID: 42002, Home: filepath.Join(s.dir, "cshuser")}
	passwd := "root:*:0:0::/root:/bin/sh\nsshd:*:42000:42000::/run/sshd:/bin/false\n"
	group := "root:x:0:\nsshd:x:42000:\n"
	for account, shell := range map[Account]string{s.User: find("bash"), s.TcshUser: find("tcsh")} {
		passwd += fmt.Sprintf("%s:*:%d:%[2]d::%s:%s\n", account.Name, account.UID, account.Home, shell)
		group += fmt.Sprintf("%s:x:%d:\n", account.Name, account.UID)
		check(t, os.Chown(account.Home, account.UID, account.UID))
	}
	s.write(t, "passwd", passwd)
	s.write(t, "group", group)
	s.write(t, "profile", "export PATH=/usr/local/bin:/usr/bin:/bin:/usr/local/go/bin\n")
}

func (s *SSHD) write(t testing.TB, name, text string) {
	t.Helper()
	path := filepath.Join(s.dir, name)
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(text), 0o755))
}

// Start starts a stopped server again.
func (s *SSHD) Start(t testing.TB) {
	t.Helper()
	argv := []string{"sh", "-c", userSSHDScript, "sh", find("sshd"), s.dir}
	if os.Geteuid() == 0 {
		argv[2] = rootSSHDScript
		argv = inNamespaces(argv...)
	}
	// The log tells when it is ready: sshd counts a probe as a failed login.
	const listening = "Server listening on"
	before := strings.Count(s.Log(), listening)
	var err error
	s.daemon, err = startDaemon(filepath.Join(s.dir, "sshd.log"),
		func() bool { return strings.Count(s.Log(), listening) > before }, argv...)
	check(t, err)
}

// Stop ends the server, its connections and their processes, as a crash of the
// host would.
func (s *SSHD) Stop() {
	if s.daemon != nil {
		s.daemon.stop()
		s.daemon = nil
	}
}

// ChangeHostKey restarts the server with a new host key.
func (s *SSHD) ChangeHostKey(t testing.TB) {
	t.Helper()
	s.Stop()
	key := NewKey(t)
	check(t, errors.Join(os.Rename(key, s.HostKeyFile), os.Rename(key+".pub", s.HostKeyFile+".pub")))
	s.Start(t)
}

// Log returns all that the server has logged.
func (s *SSHD) Log() string {
	text, _ := os.ReadFile(filepath.Join(s.dir, "sshd.log"))
	return string(bytes.ReplaceAll(text, []byte("\r"), nil))
}

// Command returns an ssh command line that runs remote as the account. It reads
// none of the user's own SSH files.
func (s *SSHD) Command(as Account, remote string) *exec.Cmd {
	return exec.Command(find("ssh"), "-F", os.DevNull, "-i", s.IdentityFile, "-p", strconv.Itoa(s.Port),
		"-o", "BatchMode=yes", "-o", "IdentitiesOnly=yes", "-o", "IdentityAgent=none", "-o", "LogLevel=ERROR",
		"-o", "StrictHostKeyChecking=accept-new", "-o", "UserKnownHostsFile="+filepath.Join(s.dir, "known_hosts"),
		"--", as.Name+"@127.0.0.1", remote)
}

// NewKey returns the path of a new private key. The public one ends in .pub.
func NewKey(t testing.TB) string {
	t.Helper()
	path := filepath.Join(Dir(t), "key")
	_, err := output(exec.Command(find("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-C", "rig", "-f", path))
	check(t, err)
	return path
}
