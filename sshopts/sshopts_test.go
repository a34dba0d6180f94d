package sshopts

import (
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]Option{
		"ConnectTimeout=10":         {"ConnectTimeout", "10"},
		" connecttimeout \t= 10 ":   {"ConnectTimeout", "10"},
		"MACS hmac-sha2-256":        {"MACs", "hmac-sha2-256"},
		`"Port" "22"`:               {"Port", "22"},
		`'Port=22'`:                 {"Port", "22"},
		"RekeyLimit=1G 1h":          {"RekeyLimit", "1G 1h"},
		`proxycommand nc "%h" 1; x`: {"ProxyCommand", `nc "%h" 1; x`},
		`IdentityFile="/a b"`:       {"IdentityFile", `"/a b"`},
		"Novel=a=b":                 {"Novel", "a=b"},
	} {
		if got, err := Parse(text); err != nil || got != want {
			t.Errorf("Parse(%q) = %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestRefusedByName(t *testing.T) {
	for text, name := range map[string]string{
		"ProxyCommand=x": "ProxyCommand", "pRoXyCoMmAnD x": "ProxyCommand", " \tProxyCommand\t=\tx": "ProxyCommand",
		`"ProxyCommand" x`: "ProxyCommand", `Proxy"Command" x`: "ProxyCommand", `Proxy"Command"x`: "ProxyCommand",
		`'ProxyCommand=a b'`: "ProxyCommand", `'ProxyCommand'=x`: "ProxyCommand", "=ProxyCommand x": "ProxyCommand",
		"localcommand=x": "LocalCommand", "Match exec x": "Match", "include /x": "Include",
		"ProxyJump=h": "ProxyJump", "StrictHostKeyChecking=no": "StrictHostKeyChecking", "Novel=1": "Novel",
	} {
		if _, err := Check([]string{"Port=22", text}, false); err == nil || !strings.Contains(err.Error(), name+" is not allowed") {
			t.Errorf("Check(%q) = %v; want %s refused", text, err, name)
		}
		if got, err := Check([]string{text}, true); err != nil || got[0].Name != name {
			t.Errorf("with the allowlist lifted, Check(%q) = %q, %v", text, got, err)
		}
	}
}

func TestRefusedEvenWhenUnsafe(t *testing.T) {
	for _, options := range [][]string{
		{""}, {"Port"}, {"Port="}, {`Port=""`}, {"-F x"}, {"Port=22\nProxyCommand=x"}, {"ProxyCommand=x\r"}, {"User=a\x00"},
		{"Port=0"}, {"Port=22 LocalCommand=x"}, {"User=-l"}, {"User=a;b"}, {"HostName=$(x)"}, {"HostName=-x"},
		{"Compression=maybe"}, {"ConnectTimeout=soon"}, {"Ciphers=`x`"}, {"Port=1", "port 2"},
	} {
		if got, err := Check(options, true); err == nil {
			t.Errorf("Check(%q) = %q; want an error", options, got)
		}
	}
}

func TestAllowlist(t *testing.T) {
	options := strings.Fields(`AddressFamily=inet BindAddress=::1 BindInterface=lo CanonicalDomains=a.example
		CanonicalizeFallbackLocal=no CanonicalizeHostname=always CanonicalizeMaxDots=1 CanonicalizePermittedCNAMEs=*.a:*.b
		CheckHostIP=no Ciphers=^aes128-gcm@openssh.com Compression=yes ConnectionAttempts=2 ConnectTimeout=1m30s
		HostKeyAlgorithms=+ssh-rsa HostName=%h.example IdentitiesOnly=yes IPQoS=af21 KbdInteractiveAuthentication=no
		KexAlgorithms=-diffie-* LogLevel=ERROR MACs=hmac-sha2-256 NumberOfPasswordPrompts=0 PasswordAuthentication=no
		Port=2222 PreferredAuthentications=publickey PubkeyAcceptedAlgorithms=ssh-ed25519 PubkeyAuthentication=yes
		RekeyLimit=1G ServerAliveCountMax=3 ServerAliveInterval=5 TCPKeepAlive=no UpdateHostKeys=no User=me VerifyHostKeyDNS=ask`)
	got, err := Check(options, false)
	if err != nil || len(got) != len(allowed) {
		t.Fatalf("Check passed %d options of %d: %v", len(got), len(allowed), err)
	}
	for i, option := range got {
		if option.String() != options[i] {
			t.Errorf("%q became %q", options[i], option)
		}
	}
}

func TestCheckDestination(t *testing.T) {
	for _, dest := range []string{"build", "a.b_c@h-1.example", "me@corp.example@h", "::1", "u@fe80::1%eth0", "10.0.0.1"} {
		if err := CheckDestination(dest); err != nil {
			t.Error(err)
		}
	}
	for _, dest := range []string{"", "@h", "u@", "-oProxyCommand=x", "u@-h", "-u@h", "h;x", "$(x)@h", "a b", "h\n", "h:22", "%h", "ssh://h", "::1%$(x)"} {
		if CheckDestination(dest) == nil {
			t.Errorf("CheckDestination(%q) passed", dest)
		}
	}
}

func FuzzCheck(f *testing.F) {
	for _, seed := range []string{"Port=22", `"User" 'me'`, `Proxy"Command"x`, `'Ciphers a b'`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := Check([]string{text}, false)
		if err != nil {
			return
		}
		again, err := Parse(got[0].String())
		if err != nil || again != got[0] || allowed[again.Name] == nil || strings.ContainsAny(again.Value, "\n\r\"'`$;|&") {
			t.Errorf("%q passed as %q, and reads back as %q, %v", text, got[0], again, err)
		}
	})
}
