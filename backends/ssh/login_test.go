package ssh

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/sandgate/sandgate/internal/rig"
)

func keygen(t *testing.T, args ...string) {
	t.Helper()
	if output, err := exec.Command("ssh-keygen", append([]string{"-q"}, args...)...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}

func TestHostKeys(t *testing.T) {
	eachClient(t, func(t *testing.T, server *rig.SSHD, config Config, system bool) {
		wantLogin(t, config, system)
		wantLogin(t, config, system)
		recorded := readFile(t, config.KnownHostsFile)
		if key := strings.Fields(readFile(t, server.HostKeyFile+".pub"))[1]; strings.Count(recorded, key) != 1 {
			t.Errorf("known_hosts holds %q", recorded)
		}
		server.ChangeHostKey(t)
		wantRefusal(t, config, "has changed")
		config.AllowUnknownHosts = true
		wantLogin(t, config, system)
		if readFile(t, config.KnownHostsFile) != recorded {
			t.Error("known_hosts was changed")
		}
	})
}

func TestKnownHostsFile(t *testing.T) {
	rig.Need(t, rig.OpenSSH)
	rsa, authority, certified := filepath.Join(rig.Dir(t), "rsa"), rig.NewKey(t), rig.NewKey(t)
	keygen(t, "-t", "rsa", "-b", "2048", "-N", "", "-f", rsa)
	keygen(t, "-s", authority, "-h", "-I", "host", "-n", "127.0.0.1", certified+".pub")
	server := rig.NewSSHD(t, "HostKey "+rsa, "HostKey "+certified, "HostCertificate "+certified+"-cert.pub")
	config := configFor(t, server)
	name := fmt.Sprintf("[127.0.0.1]:%d ", server.Port)

	for _, known := range []string{name + readFile(t, rsa+".pub"), "@cert-authority " + name + readFile(t, authority+".pub")} {
		config.KnownHostsFile = writeFile(t, known)
		wantLogin(t, config, false)
		if readFile(t, config.KnownHostsFile) != known {
			t.Errorf("a host known by %q was recorded again", known)
		}
	}
	config.KnownHostsFile = writeFile(t, "@revoked * "+readFile(t, certified+".pub")+"@revoked * "+readFile(t, server.HostKeyFile+".pub"))
	wantRefusal(t, config, "revoked")
	config.KnownHostsFile = writeFile(t, "not a line\n")
	wantLogin(t, config, true)

	config.KnownHostsFile, config.ConfigFile = writeFile(t, "# no final newline"), writeFile(t, "HashKnownHosts yes")
	wantLogin(t, config, false)
	keygen(t, "-F", strings.TrimSpace(name), "-f", config.KnownHostsFile)
	if got := readFile(t, config.KnownHostsFile); !strings.Contains(got, "newline\n|1|") {
		t.Errorf("known_hosts holds %q", got)
	}
}

func serveAgent(t *testing.T, keyFile string) {
	key, err := ssh.ParseRawPrivateKey([]byte(readFile(t, keyFile)))
	must(t, err)
	keys := agent.NewKeyring()
	must(t, keys.Add(agent.AddedKey{PrivateKey: key}))
	listener, err := net.Listen("unix", filepath.Join(rig.Dir(t), "agent"))
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	t.Setenv("SSH_AUTH_SOCK", listener.Addr().String())
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { _ = agent.ServeAgent(keys, conn); _ = conn.Close() }()
		}
	}()
}

func TestKeys(t *testing.T) {
	rig.Need(t, rig.OpenSSH)
	authority := rig.NewKey(t)
	public := filepath.Join(rig.Dir(t), "authority.pub")
	must(t, os.WriteFile(public, []byte(readFile(t, authority+".pub")), 0o644))
	server := rig.NewSSHD(t, "TrustedUserCAKeys "+public)
	config := configFor(t, server)

	config.IdentityFile = rig.NewKey(t)
	wantRefusal(t, config, "refused the key "+config.IdentityFile)
	keygen(t, "-s", authority, "-I", "user", "-n", server.User.Name, config.IdentityFile+".pub")
	wantLogin(t, config, false)

	encrypted := writeFile(t, readFile(t, server.IdentityFile))
	keygen(t, "-p", "-a", "1", "-P", "", "-N", "a passphrase", "-f", encrypted)
	for path, text := range map[string]string{
		"": "no key to log in with", encrypted: "ssh-add", encrypted + ".gone": "no such file", writeFile(t, "text"): "not a private key",
	} {
		config.IdentityFile = path
		wantRefusal(t, config, text)
	}
	serveAgent(t, server.IdentityFile)
	for _, config.IdentityFile = range []string{"", encrypted} {
		wantLogin(t, config, false)
	}
	config.IdentityFile = rig.NewKey(t)
	wantRefusal(t, config, "permission denied")
	config.Options = []string{"IdentitiesOnly=no"}
	wantLogin(t, config, false)
}

func TestAliasesAndJumpHosts(t *testing.T) {
	eachClient(t, func(t *testing.T, server *rig.SSHD, config Config, system bool) {
		first, second := rig.NewRelay(t, server.Addr), rig.NewRelay(t, server.Addr)
		common := fmt.Sprintf("Host *\nHostName 127.0.0.1\nUser %s\nPort %d\nIdentityFile %s\nSendEnv LANG\n", server.User.Name, server.Port, server.IdentityFile)
		config.Host, config.Port, config.IdentityFile = "build", 0, ""
		config.ConfigFile = writeFile(t, fmt.Sprintf("Host build\nProxyJump one,two:%d\nHost one\nPort %d\n%s", second.Port, first.Port, common))
		wantLogin(t, config, system)
		if keys := strings.Count(readFile(t, config.KnownHostsFile), "\n"); first.Connections() != 1 || second.Connections() != 1 || keys != 3 {
			t.Errorf("the jump hosts had %d and %d connections, and %d keys are on record", first.Connections(), second.Connections(), keys)
		}
		config.ConfigFile = writeFile(t, "Host build\nProxyJump one\nHost one\nProxyJump build\n"+common)
		wantRefusal(t, config, "loop")
	})
}

func TestCommandsInSSHConfig(t *testing.T) {
	server := rig.NewSSHD(t)
	config := configFor(t, server, "IPQoS=none")
	ran := filepath.Join(t.TempDir(), "ran")
	for text, name := range map[string]string{
		"ProxyCommand touch " + ran: "ProxyCommand",
		"Host 127.0.0.1\nProxyJump gate\nHost gate\nProxyCommand touch " + ran: "ProxyCommand",
		"KnownHostsCommand /usr/bin/touch " + ran:                              "KnownHostsCommand",
	} {
		config.ConfigFile = writeFile(t, text)
		wantRefusal(t, config, name)
	}
	config.ConfigFile = writeFile(t, "ForwardAgent yes\nPermitLocalCommand yes\nLocalCommand touch "+ran)
	serveAgent(t, server.IdentityFile)
	var got [5]byte
	if _, err := start(t, backend(t, config), `echo "${SSH_AUTH_SOCK-none}"`).Read(got[:]); err != nil || string(got[:]) != "none\n" {
		t.Errorf("SSH_AUTH_SOCK is %q, %v", got, err)
	}
	if _, err := os.Stat(ran); err == nil {
		t.Fatal("a command from ssh_config ran")
	}
	config.ConfigFile, config.Options, config.AllowUnsafeOptions = writeFile(t, "ProxyCommand touch "+ran), nil, true
	wantRefusal(t, config, "proxycommand")
	_, err := os.Stat(ran)
	must(t, err)
}

func TestNoOptionIsIgnored(t *testing.T) {
	server := rig.NewSSHD(t, "Ciphers aes128-gcm@openssh.com,aes256-ctr")
	for option, system := range map[string]bool{
		"Ciphers=aes256-ctr": false, "KexAlgorithms=-ecdh*": false, "ConnectTimeout=1m": false, "PasswordAuthentication=no": false,
		"Compression=yes": true, "BindAddress=127.0.0.1": true, "LogLevel=DEBUG": true,
	} {
		wantLogin(t, configFor(t, server, option), system)
	}
	for option, text := range map[string]string{
		"Ciphers=aes128-ctr": "no matching cipher", "Ciphers=rot13": "rot13", "PubkeyAuthentication=no": "permission denied", "AddressFamily=inet6": "cannot connect",
	} {
		wantRefusal(t, configFor(t, server, option), text)
	}
	config := configFor(t, server)
	config.ConfigFile = writeFile(t, "HostKeyAlias elsewhere")
	wantLogin(t, config, true)
	wantLogin(t, configFor(t, rig.NewSSHD(t, "KexAlgorithms sntrup761x25519-sha512@openssh.com")), true)
}

func TestWithoutSSHInstalled(t *testing.T) {
	server := rig.NewSSHD(t)
	config := configFor(t, server, "ConnectTimeout=20", "Ciphers=aes256-ctr")
	t.Setenv("PATH", t.TempDir())
	wantRefusal(t, config, "config_file")
	config.ConfigFile = ""
	wantLogin(t, config, false)
	config.Options = []string{"Compression=yes"}
	wantRefusal(t, config, "Compression needs the ssh program")
}

func TestNewRefuses(t *testing.T) {
	for text, config := range map[string]Config{
		"empty":        {},
		"starts with":  {Host: "-oProxyCommand=x"},
		"65535":        {Host: "h", Port: 70000},
		"ProxyCommand": {Host: "h", Options: []string{"proxycommand x"}},
		"Port is both": {Host: "h", Port: 22, Options: []string{"Port=23"}},
		"User is both": {Host: "a@h", Options: []string{"User=b"}},
		"BatchMode":    {Host: "h", Options: []string{"BatchMode=no"}, AllowUnsafeOptions: true},
	} {
		_, err := New(config)
		wantError(t, err, text)
	}
}
