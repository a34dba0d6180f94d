package ssh

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sandgate/sandgate/sshopts"
)

const defaultConnectTimeout = 15 * time.Second

// A route is all that is needed to log in to one host.
type route struct {
	via *route // the jump host, if any

	// For the system's ssh.
	program     string // empty if it is not installed
	args        []string
	alias       string
	unsupported needsSystemSSH // why the library cannot be used; empty if it can

	network, address, user string
	attempts               int
	connectTimeout         time.Duration // of one attempt, login included; zero for none
	tcpKeepAlive           bool
	aliveInterval          time.Duration // zero for no keepalives
	aliveCountMax          int

	ciphers, macs, keyExchanges, hostKeyAlgorithms []string

	identityFile   string // the operator's choice, which must be usable
	identityFiles  []string
	certificates   []string
	identitiesOnly bool
	agentSocket    string

	checkHostKey   bool
	hashHosts      bool
	knownHostsFile string   // where a new key goes
	moreKnownHosts []string // only read
}

// needsSystemSSH is the error for a feature that only OpenSSH supports. Its value names the feature.
type needsSystemSSH string

func (n needsSystemSSH) Error() string { return string(n) + " needs the ssh program" }

// supportedSettings lists the settings that apply acts on, and those that batch mode
// leaves with no effect in OpenSSH either.
var supportedSettings = strings.Fields(`host hostname user port addressfamily connectionattempts connecttimeout
	tcpkeepalive serveraliveinterval serveralivecountmax ciphers macs kexalgorithms hostkeyalgorithms
	identityfile certificatefile identitiesonly identityagent proxyjump hashknownhosts
	batchmode passwordauthentication kbdinteractiveauthentication numberofpasswordprompts`)

// interactiveSettings matter only to a person's own sessions, so they are ignored in ssh_config.
// Among the configured options, they select the system's ssh.
var interactiveSettings = strings.Fields(`sendenv gssapiauthentication gssapidelegatecredentials addkeystoagent usekeychain
	controlpersist escapechar enableescapecommandline forwardx11trusted forwardx11timeout xauthlocation visualhostkey
	localcommand loglevel updatehostkeys userknownhostsfile globalknownhostsfile`)

// apply fills in r from the chosen settings. Any that differs from its default
// and is not honoured here sends the connection to the system's ssh.
func (r *route) apply(chosen, defaults settings, options []sshopts.Option) {
	for _, name := range slices.Sorted(maps.Keys(chosen)) {
		if !slices.Equal(chosen[name], defaults[name]) && !slices.Contains(supportedSettings, name) && !slices.Contains(interactiveSettings, name) {
			r.unsupported = needsSystemSSH("the setting " + name)
		}
	}
	for _, option := range options {
		if !slices.Contains(supportedSettings, strings.ToLower(option.Name)) {
			r.unsupported = needsSystemSSH("the option " + option.Name)
		}
	}
	on := func(name string) bool {
		return slices.Contains([]string{"yes", "true"}, strings.ToLower(chosen.get(name)))
	}
	number := func(name string) int {
		n, err := strconv.Atoi(chosen.get(name))
		if value := chosen.get(name); err != nil && value != "" && value != "none" {
			r.unsupported = needsSystemSSH(name + " " + value)
		}
		return n
	}

	r.address, r.user = net.JoinHostPort(lowerHost(chosen.get("hostname")), chosen.get("port")), chosen.get("user")
	networks := map[string]string{"inet": "tcp4", "inet6": "tcp6"}
	r.network = cmp.Or(networks[strings.ToLower(chosen.get("addressfamily"))], "tcp")
	r.attempts = max(1, number("connectionattempts"))
	r.connectTimeout = time.Duration(number("connecttimeout")) * time.Second
	if value := chosen.get("connecttimeout"); value == "" || value == "none" {
		r.connectTimeout = defaultConnectTimeout
	}
	r.tcpKeepAlive = chosen.get("tcpkeepalive") == "" || on("tcpkeepalive")
	r.aliveInterval = time.Duration(number("serveraliveinterval")) * time.Second
	r.aliveCountMax = number("serveralivecountmax")
	r.identitiesOnly, r.hashHosts = on("identitiesonly"), on("hashknownhosts")
	r.applyAlgorithms(chosen, defaults)
	r.applyFiles(chosen)
}

func (r *route) applyAlgorithms(chosen, defaults settings) {
	pick := func(name string, supported []string) []string {
		list := chosen.get(name)
		if list == defaults.get(name) {
			return supported
		}
		usable := slices.DeleteFunc(strings.Split(list, ","), func(a string) bool { return !slices.Contains(supported, a) })
		// Patterns and the + - ^ forms remain only if ssh is not installed, since ssh -G expands them.
		if len(usable) == 0 || strings.ContainsAny(list, "*?!+^") || strings.HasPrefix(list, "-") {
			r.unsupported = needsSystemSSH(name + " " + list)
		}
		return usable
	}
	supported := ssh.SupportedAlgorithms()
	// The library's lists start with the cheapest: AES-GCM, and ML-KEM or curve25519.
	r.ciphers = pick("ciphers", supported.Ciphers)
	r.macs = pick("macs", supported.MACs)
	r.keyExchanges = pick("kexalgorithms", supported.KeyExchanges)
	r.hostKeyAlgorithms = pick("hostkeyalgorithms", moveToFront([]string{ssh.KeyAlgoED25519}, supported.HostKeys))
}

// moveToFront returns the items of all, with those that are in first moved to the front.
func moveToFront(first, all []string) []string {
	var front, back []string
	for _, item := range all {
		if slices.Contains(first, item) {
			front = append(front, item)
		} else {
			back = append(back, item)
		}
	}
	return append(front, back...)
}

func (r *route) applyFiles(chosen settings) {
	paths := func(values []string) []string {
		var expanded []string
		for _, value := range values {
			if value == "none" {
				continue
			}
			path := expandHome(value)
			if strings.ContainsAny(strings.ReplaceAll(path, "%%", ""), "%$") || strings.HasPrefix(path, "~") {
				r.unsupported = needsSystemSSH(fmt.Sprintf("the path %q", value))
			}
			expanded = append(expanded, strings.ReplaceAll(path, "%%", "%"))
		}
		return expanded
	}
	r.identityFiles, r.certificates = paths(chosen["identityfile"]), paths(chosen["certificatefile"])
	if socket := chosen.get("identityagent"); socket == "" || socket == "SSH_AUTH_SOCK" {
		r.agentSocket = os.Getenv("SSH_AUTH_SOCK")
	} else if socket != "none" {
		r.agentSocket = paths([]string{socket})[0]
	}

	files := paths(strings.Fields(chosen.get("globalknownhostsfile")))
	if r.knownHostsFile != "" {
		r.knownHostsFile, r.moreKnownHosts = expandHome(r.knownHostsFile), files
		return
	}
	// ssh -G joins these with spaces, so a path that has one comes apart.
	own := paths(strings.Fields(chosen.get("userknownhostsfile")))
	if len(own) == 0 || slices.ContainsFunc(own, func(path string) bool { return !filepath.IsAbs(path) }) {
		r.unsupported = needsSystemSSH("UserKnownHostsFile " + chosen.get("userknownhostsfile"))
		return
	}
	r.knownHostsFile, r.moreKnownHosts = own[0], slices.Concat(own[1:], files)
}

func expandHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	return path
}

// lowerHost puts a host in lower case, as OpenSSH does. An IPv6 zone names an interface, and is left alone.
func lowerHost(host string) string {
	name, _, _ := strings.Cut(host, "%")
	return strings.ToLower(name) + host[len(name):]
}
