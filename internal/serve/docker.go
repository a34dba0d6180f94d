package serve

import (
	"context"
	"fmt"
	"net"
	"slices"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/gateway/dockerapi"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/quote"
)

// A socketKey identifies one client's Docker door.
type socketKey struct{ path, client string }

// A socket is a Docker door that is not being served yet.
type socket struct {
	socketKey
	// listener is nil if a reload gives the path to another client, and the old door is still open.
	listener net.Listener
}

// listenForDocker listens on the sockets of cfg that are not open yet. On an error it also
// returns the ones that it had opened, for the caller to close.
func (s *server) listenForDocker(cfg *config.Config) (sockets []socket, err error) {
	inUse := map[string]bool{}
	for name := range s.sockets {
		inUse[name.path] = true
	}
	for _, c := range cfg.Clients {
		k := socket{socketKey: socketKey{c.DockerSocket, c.Name}}
		if _, open := s.sockets[k.socketKey]; open || k.path == "" {
			continue
		}
		if !inUse[k.path] {
			if k.listener, err = dockerapi.Listen(k.path); err != nil {
				return sockets, fmt.Errorf("the docker_socket of client %q: %w", c.Name, err)
			}
		}
		sockets = append(sockets, k)
	}
	return sockets, nil
}

func closeSockets(sockets []socket) {
	for _, k := range sockets {
		if k.listener != nil {
			_ = k.listener.Close() // It has served nobody.
		}
	}
}

// updateSockets shuts the doors that the configuration no longer has, and opens the new ones.
func (s *server) updateSockets(sockets []socket) {
	var removed []door
	for name, d := range s.sockets {
		if !slices.ContainsFunc(s.config.Clients, func(c config.Client) bool { return name == socketKey{c.DockerSocket, c.Name} }) {
			removed = append(removed, d)
			delete(s.sockets, name)
		}
	}
	now, cancel := context.WithCancelCause(context.Background())
	cancel(fault.New(fault.Unreachable, "this socket has left the configuration, which ended this call. It may have run in part"))
	stopAll(now, removed)
	for _, k := range sockets {
		var err error
		if k.listener == nil {
			k.listener, err = dockerapi.Listen(k.path)
		}
		if err != nil {
			s.Log.Error("cannot open a docker_socket that another client had: reload to try again", "client", k.client, "error", err)
			continue
		}
		s.openDocker(k)
	}
}

func (s *server) openDocker(k socket) {
	api := dockerapi.New(s.gateway, dockerapi.Options{Client: k.client, Version: s.Version, Log: s.Log})
	// stop waits for Serve, which is what closes the listener and removes the socket if Stop came first.
	served := make(chan struct{})
	serve := func() error {
		defer close(served)
		if err := api.Serve(k.listener); err != nil {
			return fmt.Errorf("serve Docker clients on %s: %w", k.path, err)
		}
		return nil
	}
	stop := func(ctx context.Context) {
		api.Stop(ctx)
		<-served
	}
	s.sockets[k.socketKey] = door{serve: serve, stop: stop}
	go s.serveDoor(s.sockets[k.socketKey])
}

// dockerSettings shows how to point a DockerSandbox at the client's socket, if it has one.
func (s *server) dockerSettings(c config.Client) string {
	caller, err := s.gateway.ByName(c.Name, gateway.DoorDocker)
	if err != nil || c.DockerSocket == "" || len(caller.Sandboxes()) == 0 {
		return ""
	}
	return fmt.Sprintf(`
and for a Strands DockerSandbox, or docker exec. Keep the check: without DOCKER_HOST,
commands go to the real engine, unguarded.

  export DOCKER_HOST=%[1]s

  # Python
  import asyncio
  from strands import Agent
  from strands.sandbox.docker import DockerSandbox
  sandbox = DockerSandbox(%[2]q)
  assert asyncio.run(sandbox.execute("echo $SANDGATE_SANDBOX")).stdout.strip() == %[2]q
  agent = Agent(sandbox=sandbox)

  // TypeScript
  import { Agent } from "@strands-agents/sdk"
  import { DockerSandbox } from "@strands-agents/sdk/sandbox/docker"
  const sandbox = new DockerSandbox({ container: %[2]q })
  if ((await sandbox.execute("echo $SANDGATE_SANDBOX")).stdout.trim() !== %[2]q) throw new Error("not behind Sandgate")
  const agent = new Agent({ sandbox })
`, quote.Words("unix://"+c.DockerSocket), caller.Sandboxes()[0].Name)
}
