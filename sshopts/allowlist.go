package sshopts

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// allowed maps each option on the allowlist to the check of its value.
// The names are those that the Strands Agents SDK allows.
var allowed = map[string]func(string) error{
	"AddressFamily":                oneOf("any", "inet", "inet6"),
	"BindAddress":                  checkHost,
	"BindInterface":                checkList,
	"CanonicalDomains":             checkList,
	"CanonicalizeFallbackLocal":    flag(),
	"CanonicalizeHostname":         flag("always"),
	"CanonicalizeMaxDots":          between(0, 255),
	"CanonicalizePermittedCNAMEs":  checkList,
	"CheckHostIP":                  flag(),
	"Ciphers":                      checkList,
	"Compression":                  oneOf("yes", "no"),
	"ConnectionAttempts":           between(1, 1<<20),
	"ConnectTimeout":               checkTime,
	"HostKeyAlgorithms":            checkList,
	"HostName":                     checkHostName,
	"IdentitiesOnly":               flag(),
	"IPQoS":                        checkList,
	"KbdInteractiveAuthentication": flag(),
	"KexAlgorithms":                checkList,
	"LogLevel":                     oneOf("quiet", "silent", "fatal", "error", "info", "verbose", "debug", "debug1", "debug2", "debug3"),
	"MACs":                         checkList,
	"NumberOfPasswordPrompts":      between(0, 1<<20),
	"PasswordAuthentication":       flag(),
	"Port":                         between(1, 65535),
	"PreferredAuthentications":     checkList,
	"PubkeyAcceptedAlgorithms":     checkList,
	"PubkeyAuthentication":         flag("unbound", "host-bound"),
	"RekeyLimit":                   checkList,
	"ServerAliveCountMax":          between(0, 1<<20),
	"ServerAliveInterval":          checkTime,
	"TCPKeepAlive":                 flag(),
	"UpdateHostKeys":               flag("ask"),
	"User":                         checkUser,
	"VerifyHostKeyDNS":             flag("ask"),
}

// runsCode lists the options that make ssh run a program or load a library.
var runsCode = []string{
	"KnownHostsCommand", "LocalCommand", "Match", "PermitLocalCommand", "PKCS11Provider",
	"ProxyCommand", "SecurityKeyProvider", "XAuthLocation",
}

// unlisted holds other known options. They are not allowed, but Parse corrects their letter case.
var unlisted = []string{
	"AddKeysToAgent", "BatchMode", "CASignatureAlgorithms", "CertificateFile", "ClearAllForwardings",
	"ControlMaster", "ControlPath", "ControlPersist", "DynamicForward", "EnableSSHKeysign", "EscapeChar",
	"ExitOnForwardFailure", "FingerprintHash", "ForkAfterAuthentication", "ForwardAgent", "ForwardX11",
	"ForwardX11Trusted", "GatewayPorts", "GlobalKnownHostsFile", "GSSAPIAuthentication",
	"GSSAPIDelegateCredentials", "HashKnownHosts", "Host", "HostbasedAuthentication", "HostKeyAlias",
	"IdentityAgent", "IdentityFile", "IgnoreUnknown", "Include", "LocalForward",
	"NoHostAuthenticationForLocalhost", "ProxyJump", "ProxyUseFdpass", "RemoteCommand", "RemoteForward",
	"RequestTTY", "RequiredRSASize", "RevokedHostKeys", "SendEnv", "SessionType", "SetEnv", "StdinNull",
	"StrictHostKeyChecking", "Tunnel", "TunnelDevice", "UserKnownHostsFile", "VisualHostKey",
}

func canonical(name string) string {
	for _, known := range slices.AppendSeq(slices.Concat(runsCode, unlisted), maps.Keys(allowed)) {
		if strings.EqualFold(known, name) {
			return known
		}
	}
	return name
}

func whyRefused(name string) string {
	if slices.Contains(runsCode, name) {
		return "it can run code on the machine that connects"
	}
	return "it is not on the allowlist"
}

func oneOf(words ...string) func(string) error {
	return func(value string) error {
		if !slices.Contains(words, strings.ToLower(value)) {
			return fmt.Errorf("use one of %s", strings.Join(words, ", "))
		}
		return nil
	}
}

func flag(more ...string) func(string) error {
	return oneOf(append([]string{"yes", "no", "true", "false"}, more...)...)
}

func between(low, high int) func(string) error {
	return func(value string) error {
		if n, err := strconv.Atoi(value); err != nil || n < low || n > high {
			return fmt.Errorf("use a number from %d to %d", low, high)
		}
		return nil
	}
}

var (
	checkTime = matching(`^(none|\d{1,9}|(\d{1,6}[smhdwSMHDW])+\d{0,6})$`, "use seconds, or a time such as 1m30s")
	checkList = matching(`^[\w@.,:*?!+^ \t-]+$`, "use names, numbers and patterns, without quotes or shell characters")
)

func matching(pattern, hint string) func(string) error {
	re := regexp.MustCompile(pattern)
	return func(value string) error {
		if !re.MatchString(value) {
			return errors.New(hint)
		}
		return nil
	}
}

// checkHostName also accepts %h, which stands for the destination's host.
func checkHostName(value string) error { return checkHost(strings.ReplaceAll(value, "%h", "h")) }
