package docker

// This file gives a sandbox its name on a shared network. The engine lets any number of
// containers answer to one alias, and a client picks the name, so the gateway checks it.

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/network"

	"github.com/sandgate/sandgate/gateway/internal/provision"
)

// dnsLabel matches no dot, so that a sandbox cannot answer for a domain such as github.com.
var dnsLabel = regexp.MustCompile(`^[a-z0-9_-]{1,63}$`)

// alias returns the sandbox's host name on a network, or "" if it gets none.
func alias(name, networkName string) string {
	name = strings.ToLower(name)
	builtIn := slices.Contains([]string{network.NetworkNone, network.NetworkBridge, network.NetworkDefault}, networkName)
	if builtIn || !dnsLabel.MatchString(name) || name == "localhost" {
		return ""
	}
	return name
}

func (p *Provisioner) networking(name string) *network.NetworkingConfig {
	host := alias(name, p.template.Network)
	if host == "" {
		return nil
	}
	return &network.NetworkingConfig{EndpointsConfig: map[string]*network.EndpointSettings{p.template.Network: endpoint(host, name)}}
}

func endpoint(host, name string) *network.EndpointSettings {
	return &network.EndpointSettings{Aliases: slices.Compact([]string{host, name})} // Older engines look names up with regard to case.
}

// SetAlias implements [provision.Aliaser].
func (p *Provisioner) SetAlias(name, alias string) { p.aliased, p.alias = name, alias }

// hostName is what the named sandbox is called on its network.
func (p *Provisioner) hostName(name string) string {
	if name == p.aliased {
		return p.alias
	}
	return name
}

// addAlias gives p.alias to a container that was made before that was known. The engine takes aliases only as a container joins.
func (p *Provisioner) addAlias(ctx context.Context, c *container.InspectResponse) error {
	if c.HostConfig == nil || c.NetworkSettings == nil {
		return nil
	}
	networkName := string(c.HostConfig.NetworkMode)
	if _, joined := c.NetworkSettings.Networks[p.template.Network]; joined && networkName == network.NetworkBridge {
		networkName = p.template.Network // Podman reports the kind of network, not its name.
	}
	host := alias(p.alias, networkName)
	if host == "" || slices.Contains(aliasesOn(c, networkName), host) {
		return nil
	}
	if err := p.checkHostName(ctx, p.alias, networkName); err != nil {
		return err
	}
	ctx, cancel := uncancelable(ctx)
	defer cancel()
	if c.NetworkSettings.Networks[networkName] != nil {
		if err := p.client.NetworkDisconnect(ctx, networkName, c.ID, false); err != nil {
			return err
		}
	}
	return p.client.NetworkConnect(ctx, networkName, c.ID, endpoint(host, p.alias))
}

// checkHostName fails if another container on the network, running or not, answers to the sandbox's alias.
func (p *Provisioner) checkHostName(ctx context.Context, name, networkName string) error {
	host := alias(name, networkName)
	if host == "" {
		return nil
	}
	members, err := p.client.ContainerList(ctx, container.ListOptions{All: true, Filters: filters.NewArgs(filters.Arg("network", networkName))})
	if err != nil {
		return err
	}
	for _, member := range members {
		names := member.Names
		// The gateway's own sandboxes have distinct aliases, and only an inspection shows those of the rest.
		if !slices.Contains(names, "/"+p.containerName(member.Labels[labelSandbox])) {
			found, err := p.client.ContainerInspect(ctx, member.ID)
			if ignoreNotFound(err) != nil {
				return err
			}
			names = append(names, aliasesOn(&found, networkName)...)
			if found.Config != nil {
				names = append(names, found.Config.Hostname)
			}
		}
		if slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(strings.TrimPrefix(other, "/"), host) }) {
			return fmt.Errorf("%w on network %s", provision.ErrHostName, networkName)
		}
	}
	return nil
}

// recheckHostName is checkHostName for a stopped container, which keeps the network and the alias that it was made with.
func (p *Provisioner) recheckHostName(ctx context.Context, name string, stopped *container.InspectResponse) error {
	if stopped.HostConfig == nil {
		return nil
	}
	networkName := string(stopped.HostConfig.NetworkMode)
	if !slices.Contains(aliasesOn(stopped, networkName), name) {
		return nil
	}
	return p.checkHostName(ctx, name, networkName)
}

func aliasesOn(c *container.InspectResponse, networkName string) []string {
	if c.NetworkSettings == nil || c.NetworkSettings.Networks[networkName] == nil {
		return nil
	}
	return c.NetworkSettings.Networks[networkName].Aliases
}
