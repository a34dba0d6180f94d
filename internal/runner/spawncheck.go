package runner

import (
	"os"
	"path/filepath"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/runner/spawn"
	"github.com/sandgate/sandgate/internal/wire"
	"github.com/sandgate/sandgate/policy"
)

// startSpawnCheck turns the check on. Call it after the runner's own programs, such as the login shell.
func (s *sandbox) startSpawnCheck(start func(spawn.Config) error) error {
	err := start(spawn.Config{
		TagVariable: markerVariable, Confined: len(s.setup.Writable) > 0,
		Scope: policy.Scope{
			Sandbox: s.setup.Sandbox, SpawnCheck: true,
			GHGate: s.info.GHGate, GHConfigDir: s.ghDir(), GitGate: s.proxiedForges(),
			Workspace: realPath(s.info.WorkingDir), Home: realPath(s.info.Home), TempDir: s.info.TempDir,
		},
	})
	switch {
	case err == nil:
		s.info.SpawnCheck = true
		s.keepAptReadable()
	case s.setup.SpawnCheck.Required:
		s.removeDir(true)
		return fault.New(fault.Unreachable, "spawn_check is require, and the check cannot work here: %v", err)
	default:
		s.info.NoSpawnCheck = err.Error()
		s.warn("the spawn check is off, so programs that a script starts are not judged: %v", err)
	}
	return nil
}

// keepAptReadable stops apt from switching to another user for downloads. In a container, root
// cannot read that user's memory, so the spawn check would deny every program that apt starts.
func (s *sandbox) keepAptReadable() {
	if s.dir == "" || s.info.UID != 0 || s.env["APT_CONFIG"] != "" || !exists("/etc/apt") {
		return
	}
	file := filepath.Join(s.dir, "apt.conf")
	if os.WriteFile(file, []byte("APT::Sandbox::User \"root\";\n"), 0o600) == nil {
		s.env["APT_CONFIG"] = file
	}
}

// reportDenials sends the gateway each denial of the spawn check, and each question that no command
// can carry, until the stream breaks or its session ends. Later denials wait for the next gateway.
func (w *worker) reportDenials(stream *wire.Stream, ended <-chan struct{}) error {
	for {
		select {
		case <-ended:
			return nil
		case question := <-w.spawnCheck.Strays():
			if err := stream.Send(wire.Event{Question: question}); err != nil {
				return err
			}
		case denial := <-w.spawnCheck.Denials():
			if err := stream.Send(wire.Event{Denial: &denial}); err != nil {
				return err
			}
		}
	}
}
