package e2e

import (
	"net/http"
	"strings"
	"testing"
)

func TestBadInput(t *testing.T) {
	everywhere(t, func(t *testing.T, s *sandbox) {
		const bash, editor, touch = "sandbox_bash", "sandbox_file_editor", "touch ran"
		for name, c := range map[string]struct {
			tool  string
			in    input
			cause string
		}{
			"no command":       {bash, input{}, "command"},
			"wrong type":       {bash, input{"command": touch, "timeout": "soon"}, "timeout"},
			"negative timeout": {bash, input{"command": touch, "timeout": -1}, "timeout"},
			"bad env name":     {bash, input{"command": touch, "env": input{"A=B;C": "x"}}, "A=B;C"},
			"missing cwd":      {bash, input{"command": touch, "cwd": s.path("nowhere")}, "nowhere"},
			"no path":          {editor, input{"command": "create", "file_text": "x"}, "path"},
			"no file_text":     {editor, input{"command": "create", "path": s.path("ran")}, "file_text"},
			"relative path":    {editor, input{"command": "create", "path": "ran", "file_text": "x"}, "absolute"},
			"unknown command":  {editor, input{"command": "shred", "path": s.path("ran")}, "shred"},
		} {
			t.Run(name, func(t *testing.T) { s.call(t, c.tool, c.in).refused(t, http.StatusBadRequest, c.cause) })
		}
		g := s.gateway
		g.request(t, "agent", "POST", s.route(bash), strings.NewReader(`{"command": "touch ran"`)).refused(t, http.StatusBadRequest, "JSON")
		g.request(t, "agent", "POST", s.route(bash), strings.NewReader(`[]`)).refused(t, http.StatusBadRequest, "JSON array where it needs an object")
		g.request(t, "agent", "PUT", s.route("files?path=ran"), strings.NewReader("x")).refused(t, http.StatusBadRequest, "absolute")
		s.call(t, "sandbox_teleport", input{"command": touch}).refused(t, http.StatusNotFound, "sandbox_teleport")
		equal(t, "the workspace", s.sh(t, "ls -A"), "")
	})
}

func TestOversizedBody(t *testing.T) {
	t.Parallel()
	s := onLocal(t)
	serve(t, setup{sandboxes: []*sandbox{s}, settings: []string{"limits: {max_body_bytes: 65536}"}})
	s.bash(t, "touch ran #"+strings.Repeat("x", 70000)).refused(t, http.StatusRequestEntityTooLarge, "max_body_bytes")
	equal(t, "the workspace", s.sh(t, "ls -A"), "")

	// Files are streamed, so the limit is not theirs.
	s.put(t, "large", strings.Repeat("x", 70000))
}

func TestBadConfiguration(t *testing.T) {
	t.Parallel()
	local := func(settings ...string) *sandbox {
		s := onLocal(t)
		s.settings = append(s.settings, settings...)
		return s
	}
	proxied := &sandbox{name: "box", dir: "/workspace", settings: []string{
		`ssh: {host: 127.0.0.1, port: 1, config_file: /dev/null, ssh_options: ["ProxyCommand=false"]}`}}
	for cause, sandboxes := range map[string][]*sandbox{
		"workdir":      {local("workdir: /workspace")},
		"ajar":         {local("lock: ajar")},
		"box":          {local(), local()},
		"ProxyCommand": {proxied},
	} {
		file := writeFile(t, t.TempDir()+"/sandgate.yaml", setup{sandboxes: sandboxes}.yaml())
		out := finish(t, sandgate(t, "serve", "--config", file))
		if out.code <= 0 {
			t.Errorf("with a bad %s, serve gave %+v", cause, out)
		}
		contains(t, "stderr", out.stderr, cause)
	}
}
