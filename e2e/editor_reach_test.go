package e2e

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

func TestEditorWritableConfinesNoCommand(t *testing.T) {
	t.Parallel()
	s := inContainer(t, rig.Busybox)
	s.settings = append(s.settings, "editor_writable: [/opt/notes]")
	door := serveWays(t, s).sshDoor
	s.edit(t, "create", "/opt/notes/a", input{"file_text": "a"}).ok(t)
	s.put(t, "/opt/notes/b", "b")
	equal(t, "Strands' write", finish(t, door.python(t, pythonWrite("/opt/notes/c", "c"))), outcome{})
	s.edit(t, "create", "/opt/other", input{"file_text": "x"}).refused(t, http.StatusForbidden, "`editor_writable`")
	equal(t, "the files", s.sh(t, "echo d >/opt/other && cat /opt/notes/* /opt/other"), "abcd\n")
}

func TestPublicCertificateIsNoSecret(t *testing.T) {
	t.Parallel()
	const (
		certificate = "# Test CA\r\n-----BEGIN CERTIFICATE-----\r\nAAAA\r\n-----END CERTIFICATE-----\r\n"
		key         = "-----BEGIN EC PRIVATE KEY-----\nAAAA\n-----END EC PRIVATE KEY-----\n"
		rule        = "forbid_secret_write"
	)
	s := onLocal(t)
	door := serveWays(t, s).sshDoor
	s.put(t, "ca.pem", certificate)
	s.put(t, "ca.pem", certificate+certificate)
	noError(t, os.Symlink("linked.pem", s.path("link")))
	s.put(t, "link", certificate)
	equal(t, "the file behind a link", s.get(t, "linked.pem"), certificate)
	s.edit(t, "create", "made.PEM", input{"file_text": certificate}).ok(t)
	equal(t, "Strands' write", finish(t, door.python(t, pythonWrite("sent.pem", certificate))), outcome{})
	equal(t, "the files", s.get(t, "ca.pem")+s.get(t, "made.PEM")+s.get(t, "sent.pem"), strings.Repeat(certificate, 4))

	for _, content := range []string{key, certificate + key, strings.Repeat(certificate, 20_000) + key} {
		s.file(t, "PUT", "new.pem", strings.NewReader(content)).denied(t, rule)
		s.edit(t, "create", "new.pem", input{"file_text": content}).denied(t, rule)
	}
	doorsDeny(t, "Strands' write of a key", finish(t, door.python(t, pythonWrite("new.pem", certificate+key))), rule)
	s.edit(t, "insert", "ca.pem", input{"insert_line": 0, "new_str": key}).denied(t, rule)

	writeFile(t, s.path("both.pem"), certificate+key)
	noError(t, os.Symlink(".env", s.path("link.pem")))
	for _, name := range []string{"both.pem", ".env", "link.pem"} {
		s.file(t, "PUT", name, strings.NewReader(certificate)).denied(t, rule)
	}
	equal(t, "the key", s.get(t, "both.pem"), certificate+key)
	s.sh(t, "test ! -e new.pem")
}
