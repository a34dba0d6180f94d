package e2e

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

// rareSecret shares no four characters with any message or path.
const rareSecret = "QZ_XJW_KVY_JQX_ZKW_YVQ_Z"

var withRareSecret = []string{"env: [KEY=" + rareSecret + "]", "secret_env: [KEY]"}

// lacksPartOfSecret checks that text has no four characters in a row of rareSecret.
func lacksPartOfSecret(t testing.TB, what, text string) {
	t.Helper()
	for i := range len(rareSecret) - 3 {
		if part := rareSecret[i : i+4]; strings.Contains(text, part) {
			t.Fatalf("%s has %q, a part of the secret: %s", what, part, brief(text))
		}
	}
}

func TestErrorsAreMaskedAtEveryDoor(t *testing.T) {
	t.Parallel()
	s := onLocal(t)
	w := serveWays(t, s, withRareSecret...)
	clients := s.doorClients(t, w)
	masked := func(name string, text func(*testing.T) string, causes ...string) {
		t.Run(name, func(t *testing.T) {
			got := text(t)
			lacksPartOfSecret(t, "the reply", got)
			contains(t, "the reply", got, append(causes, "***")...)
		})
	}
	const push = "git push origin " + rareSecret

	for _, c := range clients {
		masked("a denial over "+c.name, func(t *testing.T) string { return c.run(t, doorCall{script: push}) }, "forbid_git_push")
		if c.door == "ssh" {
			continue
		}
		masked("a missing directory over "+c.name, func(t *testing.T) string {
			return c.run(t, doorCall{script: "true", cwd: "/absent/" + rareSecret})
		}, "/absent/")
	}
	masked("a denial to sandgate exec", func(t *testing.T) string {
		return finish(t, s.gateway.command(t, "exec", s.name, "-c", push)).stderr
	}, "forbid_git_push")
	masked("a denial of a job", func(t *testing.T) string {
		return s.call(t, "sandbox_bash", input{"command": push, "background": true}).Error
	}, "forbid_git_push")
	masked("a refused Docker user", func(t *testing.T) string {
		out := finish(t, w.dockerDoor.docker(t, []string{"--user", rareSecret}, "true"))
		return out.stdout + out.stderr
	}, "--user")

	// Here the caller does not send the secret: it is in the name that a link leads to.
	noError(t, os.Mkdir(s.path(rareSecret), 0o755))
	noError(t, os.Symlink(rareSecret+"/.env", s.path("link")))
	masked("a denied upload", func(t *testing.T) string { return s.file(t, "PUT", "link", strings.NewReader("x")).Error }, "denied")
	masked("a denied edit", func(t *testing.T) string { return s.edit(t, "create", "link", input{"file_text": ""}).Error }, "denied")
	for name, door := range map[string]way{"ssh": w.sshDoor, "docker": w.dockerDoor} {
		masked("a denied write over "+name, func(t *testing.T) string {
			return finish(t, door.python(t, pythonWrite(s.path("link"), "x"))).stderr
		}, "denied")
	}
	for _, method := range []string{http.MethodGet, http.MethodDelete} {
		masked(method+" of a missing file", func(t *testing.T) string { return s.file(t, method, rareSecret+"/absent", nil).Error }, "absent")
	}
	masked("an upload outside the workspace", func(t *testing.T) string {
		return s.file(t, "PUT", rig.Dir(t)+"/"+rareSecret, strings.NewReader("x")).Error
	})

	t.Run("streams and files stay exact", func(t *testing.T) {
		for _, c := range clients {
			if c.name != "http" && c.name != "mcp" {
				contains(t, "stdout over "+c.name, c.run(t, doorCall{script: "echo $KEY"}), rareSecret)
				contains(t, "stderr over "+c.name, c.run(t, doorCall{script: "echo $KEY >&2; false"}), rareSecret)
			}
		}
		s.put(t, "notes", rareSecret)
		equal(t, "the file", s.get(t, "notes"), rareSecret)
	})
}

func TestEditorLeavesNoPartOfASecretAtACut(t *testing.T) {
	t.Parallel()
	const limit = 600
	s := onLocal(t)
	s.settings = append(s.settings, withRareSecret...)
	serve(t, setup{sandboxes: []*sandbox{s}, settings: []string{"limits: {max_output_chars: 600}"}})
	tools := s.mcpOverHTTP(t)

	for name, c := range map[string]struct {
		in    input
		fails bool
	}{
		"view":          {input{"command": "view"}, false},
		"replace":       {input{"command": "str_replace", "old_str": "start", "new_str": "begin"}, false},
		"insert":        {input{"command": "insert", "insert_line": 1, "new_str": "more"}, false},
		"nearest match": {input{"command": "str_replace", "old_str": "start!"}, true},
	} {
		t.Run(name, func(t *testing.T) {
			c.in["path"] = s.path("long")
			var shown, cutOff bool
			// The secret moves along one long line, from well before the cut to beyond it.
			for before := 0; before < limit; before += len(rareSecret) / 2 {
				line := "start" + strings.Repeat(".", before) + rareSecret + strings.Repeat(".", limit) + "\n"
				writeFile(t, s.path("long"), line)
				text := string(s.call(t, "sandbox_file_editor", c.in).body)
				lacksPartOfSecret(t, "the reply", text)
				writeFile(t, s.path("long"), line)
				lacksPartOfSecret(t, "the reply over MCP", tools.call(t, "sandbox_file_editor", c.in, c.fails))
				hasMark := strings.Contains(text, "***")
				shown, cutOff = shown || hasMark, cutOff || !hasMark
			}
			equal(t, "whether the secret was on both sides of the cut", shown && cutOff, true)
		})
	}
	t.Run("unknown command", func(t *testing.T) {
		r := s.edit(t, strings.Repeat(".", 30)+rareSecret, "long", input{})
		r.refused(t, http.StatusBadRequest, "unknown")
		lacksPartOfSecret(t, "the error", r.Error)
	})
}
