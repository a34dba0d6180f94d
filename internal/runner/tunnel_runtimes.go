package runner

import (
	_ "embed"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/sandgate/sandgate/internal/runner/proc"
)

// nodePreload makes fetch use the proxy in the versions of Node that lack NODE_USE_ENV_PROXY.
//
//go:embed tunnel_fetch.cjs
var nodePreload []byte

// configureRuntimes points Node and the JVM, which ignore the proxy variables, at the tunnel.
// It does nothing if the sandbox has no allowed hosts, or if its env setting names another proxy.
func (s *sandbox) configureRuntimes() {
	if !s.usesProxy() {
		return
	}
	if _, set := s.env["NODE_USE_ENV_PROXY"]; !set {
		s.env["NODE_USE_ENV_PROXY"] = "1"
	}
	if err := s.writeNodePreload(); err != nil {
		s.warn("fetch cannot reach the allowed hosts in older versions of Node: %v", err)
	} else {
		s.env.prependOptions("NODE_OPTIONS", `--require "`+strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(s.nodePreloadFile())+`"`)
	}
	// A JVM cannot be made to send the password, so the tunnel must be able to recognise it.
	if proc.KnowsSockets {
		s.env.prependOptions("JAVA_TOOL_OPTIONS", s.javaOptions())
	}
}

func (s *sandbox) usesProxy() bool {
	return s.tunnel != nil && s.env["https_proxy"] == s.tunnel.proxyURL()
}

// prependOptions puts options before those already in a variable, which therefore still win.
func (e environment) prependOptions(name, options string) {
	e[name] = strings.TrimSpace(options + " " + e[name])
}

func (s *sandbox) nodePreloadFile() string { return filepath.Join(s.dir, "fetch-proxy.cjs") }

func (s *sandbox) writeNodePreload() error {
	if s.dir == "" {
		return os.ErrNotExist
	}
	return os.WriteFile(s.nodePreloadFile(), nodePreload, 0o600)
}

// javaOptions returns system properties for every JVM. They hold no secret, since a JVM prints them.
func (s *sandbox) javaOptions() string {
	host, port, _ := net.SplitHostPort(s.tunnel.address)
	properties := []string{
		"http.proxyHost=" + host, "http.proxyPort=" + port, "https.proxyHost=" + host, "https.proxyPort=" + port,
		"http.nonProxyHosts=" + javaNonProxyHosts(s.env.noProxy()),
		// Maven ignores the properties above from 3.9 on, unless it is given this one.
		"aether.connector.http.useSystemProperties=true",
	}
	// A JVM ignores HOME and TMPDIR, and the directories that it would use may not be writable.
	if s.dir != "" {
		properties = append(properties, "user.home="+s.env["HOME"], "java.io.tmpdir="+s.env["TMPDIR"])
	}
	for i, property := range properties {
		if strings.ContainsAny(property, " \t\n\"'") {
			property = `"` + strings.ReplaceAll(property, `"`, `"'"'"`) + `"`
		}
		properties[i] = "-D" + property
	}
	return strings.Join(properties, " ")
}

// javaNonProxyHosts translates a no_proxy list. Java has no way to write a range, so those are left out.
func javaNonProxyHosts(noProxy string) string {
	var patterns []string
	for _, entry := range splitNoProxy(noProxy) {
		name := strings.TrimLeft(strings.Trim(entry, "[]"), "*.")
		switch address := net.ParseIP(name); {
		case entry == "*":
			return "*"
		case address.To4() != nil:
			patterns = append(patterns, name)
		case address != nil:
			patterns = append(patterns, "["+name+"]")
		case name != "" && !strings.ContainsAny(name, "/:"):
			patterns = append(patterns, name, "*."+name)
		}
	}
	return strings.Join(patterns, "|")
}
