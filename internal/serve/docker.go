package serve

import (
	"context"
	"fmt"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/gateway/dockerapi"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/quote"
)

// dockerOpeners returns an opener for each client that has a Docker socket.
func (s *server) dockerOpeners() (openers []func() (door, error)) {
	for _, c := range s.config.Clients {
		if c.DockerSocket != "" {
			openers = append(openers, func() (door, error) { return s.openDocker(c) })
		}
	}
	return openers
}

func (s *server) openDocker(c config.Client) (door, error) {
	listener, err := dockerapi.Listen(c.DockerSocket)
	if err != nil {
		return door{}, fmt.Errorf("the docker_socket of client %q: %w", c.Name, err)
	}
	api := dockerapi.New(s.gateway, dockerapi.Options{Client: c.Name, Version: s.Version, Log: s.Log})
	// Serve closes the listener, and so removes the socket, even if it begins after Stop.
	served := make(chan struct{})
	serve := func() error {
		defer close(served)
		if err := api.Serve(listener); err != nil {
			return fmt.Errorf("serve Docker clients on %s: %w", c.DockerSocket, err)
		}
		return nil
	}
	stop := func(ctx context.Context) {
		api.Stop(ctx)
		<-served
	}
	return door{serve: serve, stop: stop}, nil
}

// dockerSettings shows how to point a DockerSandbox at the client's socket, if it has one.
func (s *server) dockerSettings(c config.Client) string {
	caller, err := s.gateway.ByName(c.Name, gateway.DoorDocker)
	if err != nil || c.DockerSocket == "" {
		return ""
	}
	access, err := caller.Sandbox("")
	if err != nil {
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
`, quote.Words("unix://"+c.DockerSocket), access.Status().Name)
}
