package cli

import (
	"context"
	"fmt"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/client"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/serve"
)

// withGateway gives work the client that search describes, which is an operator if possible.
// If the gateway of the current directory has ended, it runs again for as long as work takes.
func withGateway(ctx context.Context, search client.Search, work func(context.Context, *client.Client) error) error {
	findAndWork := func(ctx context.Context, _ *gateway.Gateway) error {
		asOperator := search
		asOperator.Role = client.Operator
		c, err := client.Find(asOperator)
		if err != nil {
			c, err = client.Find(search)
		}
		if err != nil {
			return err
		}
		return work(ctx, c)
	}
	project, ended := search.EndedProject()
	if !ended {
		return findAndWork(ctx, nil)
	}
	load := func() (*config.Config, error) { return serve.ProjectConfig(project) }
	cfg, err := load()
	if err != nil {
		return fmt.Errorf("the gateway of %s has ended, and cannot be started again: %w", project.Directory, err)
	}
	// A signal must let the gateway close, since that is when a local sandbox's refs reach the checkout.
	ctx, _, release := watchStopSignals(ctx)
	defer release()
	return serve.During(ctx, cfg, load, version(), findAndWork)
}
