package e2e

import (
	"slices"
	"testing"
)

// A doorCall is a script, with one variable and a directory if they are set.
type doorCall struct{ script, name, value, cwd string }

func (c doorCall) input() input {
	in := input{"command": c.script}
	if c.name != "" {
		in["env"] = input{c.name: c.value}
	}
	if c.cwd != "" {
		in["cwd"] = c.cwd
	}
	return in
}

// A doorClient runs scripts at one door, and returns all the text that came back.
type doorClient struct {
	name string
	door string // as the record names it
	run  func(testing.TB, doorCall) string
}

// doorClients returns a client for each door. The one for SSH ignores cwd.
func (s *sandbox) doorClients(t testing.TB, w ways) []doorClient {
	tools := s.mcpOverHTTP(t)
	return []doorClient{
		{"http", "http", func(t testing.TB, c doorCall) string { return string(s.call(t, "sandbox_bash", c.input()).body) }},
		{"ndjson", "http", func(t testing.TB, c doorCall) string {
			req := s.toolRequest(t, "sandbox_bash", c.input())
			req.Header.Set("Accept", "application/x-ndjson")
			return string(send(req).body)
		}},
		{"mcp", "mcp", func(t testing.TB, c doorCall) string { return tools.ending(t.Context(), c.input()).text }},
		{"ssh", "ssh", func(t testing.TB, c doorCall) string {
			cmd := w.sshDoor.ssh(t, c.script)
			if c.name != "" {
				cmd.Args = slices.Insert(cmd.Args, 1, "-o", "SendEnv="+c.name)
				cmd.Env = append(slices.Clone(cmd.Env), c.name+"="+c.value)
			}
			out := finish(t, cmd)
			return out.stdout + out.stderr
		}},
		{"docker", "docker", func(t testing.TB, c doorCall) string {
			var flags []string
			if c.name != "" {
				flags = append(flags, "-e", c.name+"="+c.value)
			}
			if c.cwd != "" {
				flags = append(flags, "-w", c.cwd)
			}
			out := finish(t, w.dockerDoor.docker(t, flags, "sh", "-c", c.script))
			return out.stdout + out.stderr
		}},
	}
}
