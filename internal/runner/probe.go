package runner

import (
	"cmp"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sandgate/sandgate/internal/wire"
)

// maxProbeBytes is how much of a file or of git's output is looked at.
const maxProbeBytes = 1 << 20

// Where sockets usually are. These are globs, in which ~ is a home and % the user's runtime directory.
const (
	agentSockets = `/tmp/ssh-*/agent.* ~/.ssh/agent/* %/keyring/ssh %/gcr/ssh %/ssh-agent.socket %/openssh_agent
		/run/host-services/ssh-auth.sock /private/tmp/com.apple.launchd.*/Listeners`
	engineSockets = `/run/docker.sock /var/run/docker.sock /run/podman/podman.sock /run/containerd/containerd.sock
		%/docker.sock %/podman/podman.sock ~/.docker/run/docker.sock ~/.docker/desktop/docker.sock ~/.colima/*/docker.sock`
)

var (
	privateKey    = regexp.MustCompile(`-----BEGIN [A-Z0-9 ]*PRIVATE KEY-----|^PuTTY-User-Key-File`)
	storedLogin   = regexp.MustCompile(`://[^/\s]+@`)
	netrcPassword = regexp.MustCompile(`(?m)^([^#\n]*\s)?password\s+\S`)
	storedToken   = regexp.MustCompile(`(?m)^\s*(oauth_)?token:[ \t]*["']?[\w.-]`)
)

// A probe searches the sandbox for credentials and sockets that would let a command bypass the gateway.
type probe struct {
	*sandbox
	// homes holds HOME and also the account's home directory, which is the one that ssh uses.
	homes []string
	found wire.Probe
	seen  map[wire.ExposureKind][]string
}

func (w *worker) probe(s *sandbox, stream *wire.Stream) *wire.Probe {
	s.restoreDir()
	p := &probe{sandbox: s, homes: []string{s.env["HOME"], os.Getenv("HOME")}, seen: map[wire.ExposureKind][]string{}}
	if account, err := user.LookupId(strconv.Itoa(s.info.UID)); err == nil {
		p.homes = append(p.homes, account.HomeDir)
	}
	p.homes = slices.Compact(slices.DeleteFunc(p.homes, func(home string) bool { return !filepath.IsAbs(home) }))
	p.found.DefaultBranch = defaultBranch(s.setup.WorkingDir)
	p.checkVariables()
	p.checkFiles()
	p.checkSockets()
	p.checkGit(func(args ...string) (string, error) { return w.runGit(s, stream.ID(), args) })
	return &p.found
}

func (p *probe) addExposure(kind wire.ExposureKind, where string) {
	if seen := p.seen[kind]; len(seen) < wire.MaxExposures && !slices.Contains(seen, where) {
		p.seen[kind] = append(seen, where)
		p.found.Exposures = append(p.found.Exposures, wire.Exposure{Kind: kind, Where: where})
	}
}

func (p *probe) checkVariables() {
	for _, name := range p.info.Withheld {
		p.addExposure(wire.WithheldVariable, name)
	}
	for name := range strings.FieldsSeq(wire.CredentialVariables) {
		if value := p.env[name]; value != "" && value != wire.PlaceholderToken {
			p.addExposure(wire.PassedVariable, name)
		}
	}
}

func (p *probe) checkFiles() {
	look := func(kind wire.ExposureKind, secret *regexp.Regexp, paths ...string) {
		for _, path := range paths {
			if secret.MatchString(readHead(path, maxProbeBytes)) {
				p.addExposure(kind, path)
			}
		}
	}
	look(wire.PrivateKey, privateKey, p.expand("~/.ssh/* ~/.ssh/*/*")...)
	look(wire.CredentialFile, storedLogin, slices.Concat(p.expand("~/.git-credentials"), p.configFiles("git/credentials"))...)
	look(wire.CredentialFile, netrcPassword, append(p.expand("~/.netrc"), p.env["NETRC"])...)
	look(wire.CredentialFile, storedToken, slices.Concat(p.configFiles("gh/hosts.yml"), p.configFiles("glab-cli/config.yml"))...)
	if token := "/var/run/secrets/kubernetes.io/serviceaccount/token"; readHead(token, 1) != "" {
		p.addExposure(wire.ServiceAccount, token)
	}
	for _, dir := range []string{p.env["GH_CONFIG_DIR"], os.Getenv("GH_CONFIG_DIR")} {
		if dir != "" && dir != p.ghDir() {
			look(wire.CredentialFile, storedToken, filepath.Join(dir, "hosts.yml"))
		}
	}
}

func (p *probe) configFiles(name string) []string {
	paths := p.expand("~/.config/" + name)
	if dir := p.env["XDG_CONFIG_HOME"]; dir != "" {
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths
}

// checkSockets looks only at permissions, because connecting to a socket can start a service.
func (p *probe) checkSockets() {
	look := func(kind wire.ExposureKind, paths []string) {
		for _, path := range paths {
			if info, err := os.Stat(path); err == nil && info.Mode().Type() == os.ModeSocket && syscall.Access(path, unix.W_OK) == nil {
				p.addExposure(kind, realPath(path))
			}
		}
	}
	look(wire.AgentSocket, append(p.expand(agentSockets), p.env["SSH_AUTH_SOCK"], os.Getenv("SSH_AUTH_SOCK")))
	engines := p.expand(engineSockets)
	for _, name := range []string{"DOCKER_HOST", "CONTAINER_HOST"} {
		if path, isSocket := strings.CutPrefix(p.env[name], "unix://"); isSocket {
			engines = append(engines, path)
		} else if path != "" {
			p.addExposure(wire.DockerHost, name)
		}
	}
	look(wire.DockerSocket, engines)
}

// expand returns the paths that match a list of globs.
func (p *probe) expand(globs string) (paths []string) {
	roots := map[byte][]string{'~': p.homes, '%': {cmp.Or(p.env["XDG_RUNTIME_DIR"], "/run/user/"+strconv.Itoa(p.info.UID))}}
	for glob := range strings.FieldsSeq(globs) {
		if glob[0] == '/' {
			paths = append(paths, globUnder("/", glob)...)
		}
		for _, root := range roots[glob[0]] {
			paths = append(paths, globUnder(root, glob[1:])...)
		}
	}
	return paths
}

// globUnder returns the matches of glob under root. Special characters in root are literal.
func globUnder(root, glob string) []string {
	root = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`).Replace(root)
	paths, _ := filepath.Glob(filepath.Join(root, glob)) // Its only error is a bad pattern.
	return paths
}
