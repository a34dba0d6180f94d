package cli_test

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"io"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/cli"
	"github.com/sandgate/sandgate/internal/serve/servetest"
)

type outcome struct {
	code           int
	stdout, stderr string
}

func sandgate(t *testing.T, stdin io.Reader, args ...string) outcome {
	t.Helper()
	if stdin == nil {
		stdin = strings.NewReader("")
	}
	var stdout, stderr strings.Builder
	code := cli.Run(t.Context(), args, stdin, &stdout, &stderr)
	return outcome{code, stdout.String(), stderr.String()}
}

// expect runs line, whose words are separated by spaces and may hold "·" for one.
func expect(t *testing.T, line string, code int, text string) {
	t.Helper()
	args := strings.Fields(line)
	for i := range args {
		args[i] = strings.ReplaceAll(args[i], "·", " ")
	}
	got := sandgate(t, nil, args...)
	if got.code != code || !strings.Contains(got.stdout+got.stderr, text) || strings.Contains(got.stderr, "sandgate: sandgate:") {
		t.Errorf("%s: got %+v, want %d with %q", line, got, code, text)
	}
}

// startAsDefault runs a gateway that commands find with no flags.
func startAsDefault(t *testing.T) *servetest.Gateway {
	t.Helper()
	t.Setenv("SANDGATE_URL", "")
	t.Setenv("SANDGATE_TOKEN", "")
	g := servetest.Start(t)
	t.Setenv("SANDGATE_STATE_DIR", g.StateDir)
	return g
}

func TestCommands(t *testing.T) {
	g := startAsDefault(t)
	for _, step := range []struct {
		line string
		code int
		text string
	}{
		{"version", 0, "sandgate "},
		{"nonsense", 2, "nonsense"},
		{"check --nonsense", 2, "nonsense"},
		{"serve --config x --docker y", 2, "--docker cannot"},
		{"exec box -- pwd", 0, g.Workspace},
		{"exec box -c exit·3", 3, ""},
		{"exec box --cwd / -e A=b=c,d -c echo·$PWD$A", 0, "/b=c,d"},
		{"exec box --timeout 0.1 -- sleep 30", 124, "sandgate: timed out"},
		{"exec box -- git push origin main", 126, "sandgate: denied by forbid_git_push: "},
		{"exec box -- A=b", 127, "A=b"},
		{"exec box --timeout 0 -- true", 125, "--timeout"},
		{"exec box -e A -- true", 125, "NAME=VALUE"},
		{"exec box -- echo \xff", 125, "UTF-8"},
		{"exec box", 125, "one command"},
		{"exec -- true", 125, "name a sandbox"},
		{"exec box git log --oneline", 125, "put -- before"},
		{"check git push --force", 2, "put -- before"},
		{"exec annex -- true", 125, "annex"},
		{"exec annex --client operator -- true", 0, ""},
		{"exec annex --config " + g.ConfigFile + " -- true", 0, ""},
		{"exec box --client nobody -- true", 125, "nobody"},
		{"unlock box --client agent", 1, "operator"},
		{"unlock box --for=", 2, "--for"},
		{"unlock box --for 30", 2, "with a unit"},
		{"unlock box --for 1h --reason release", 0, "box is unlocked until "},
		{"status", 0, "(release)"},
		{"status --json", 0, `{"sandboxes":[{"name":`},
		{"lock box", 0, "box is locked\n"},
		{"lock", 2, "name a sandbox"},
	} {
		expect(t, step.line, step.code, step.text)
	}
	if !strings.Contains(g.Settings, g.Token("agent")) || strings.Contains(g.Settings, g.Token("operator")) {
		t.Errorf("the settings must show the agent's token and not the operator's:\n%s", g.Settings)
	}

	t.Setenv("SANDGATE_URL", g.URL+"/")
	expect(t, "status", 1, "SANDGATE_TOKEN")
	t.Setenv("SANDGATE_TOKEN", g.Token("agent"))
	expect(t, "exec box -- echo hi", 0, "hi")
	expect(t, "unlock box", 1, "operator")
	g.Stop()
	expect(t, "exec box -- true", 125, "cannot reach the gateway")
	t.Setenv("SANDGATE_URL", "")
	expect(t, "status", 1, "no gateway is running")
}

func TestExecIsExact(t *testing.T) {
	startAsDefault(t)
	words := []string{"", "a b", "it's", `"$HOME"`, "`id`", "*", "~", "{a,b}", "a\nb", `\`, "if", "é;#"}
	got := sandgate(t, nil, append([]string{"exec", "box", "--", "printf", `%s\0`}, words...)...)
	if want := strings.Join(words, "\x00") + "\x00"; got.stdout != want {
		t.Errorf("arguments: got %+v, want %q", got, want)
	}
	data := make([]byte, 1<<20)
	random := rand.NewChaCha8([32]byte{})
	_, _ = random.Read(data)
	got = sandgate(t, bytes.NewReader(data), "exec", "box", "-c", "cat > f; cat f; cat f >&2")
	if got.stdout != string(data) || got.stderr != string(data) {
		t.Errorf("binary data: exit %d with %d and %d bytes, %.200q", got.code, len(got.stdout), len(got.stderr), got.stderr)
	}
}

func TestTLS(t *testing.T) {
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "tls.pem")
	text := append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})...)
	if err := os.WriteFile(file, text, 0o600); err != nil {
		t.Fatal(err)
	}
	g := servetest.Start(t, "tls_cert: "+file, "tls_key: "+file)
	expect(t, "exec box --config "+g.ConfigFile+" -- echo hi", 0, "hi")
	t.Setenv("SANDGATE_URL", g.URL)
	t.Setenv("SANDGATE_TOKEN", g.Token("agent"))
	expect(t, "status", 1, "certificate")
}
