package doctor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strings"
	"time"

	"github.com/sandgate/sandgate/gateway/internal/provision/kubernetes"
	"github.com/sandgate/sandgate/gateway/internal/sandbox"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/link"
	"github.com/sandgate/sandgate/internal/wire"
)

// connectTimeout is how long a Pod tries to reach the API server. Most network plugins drop what they deny.
const connectTimeout = 3 * time.Second

// checkNetworkPolicy looks whether a Pod that should have no network has none. The cluster accepts a
// policy even if nothing enforces it, so the Pod also tries the one address that every Pod is given.
func checkNetworkPolicy(ctx context.Context, s *sandbox.Sandbox, runner *link.Runner) []Check {
	spec := s.Spec()
	cluster, onKubernetes := spec.Provisioner.(*kubernetes.Provisioner)
	if !onKubernetes || spec.Template.Network == config.ClusterNetwork {
		return nil
	}
	check := func(outcome Outcome, detail, remedy string) []Check {
		return []Check{{"network_policy", outcome, detail, remedy}}
	}
	openings, err := cluster.Openings(ctx, spec.Kubernetes.Pod)
	if err != nil {
		return check(CheckWarning, "the policies cannot be read: "+err.Error(), "Let the gateway's Role get and list networkpolicies.")
	} else if len(openings) > 0 {
		return check(CheckFailed, strings.Join(openings, ", and "), "Keep other policies from selecting Pods with the label sandgate.sandbox. Stopping the sandbox renews its own.")
	}
	server, err := apiServerAddress(ctx, runner)
	var connected bool
	if err == nil {
		connected, err = connects(ctx, runner, server)
	}
	if err != nil {
		return check(CheckWarning, "a policy denies all traffic, but the cluster cannot be seen to enforce it: "+err.Error(), "See that the cluster's network plugin enforces NetworkPolicies.")
	}
	if connected {
		return check(CheckFailed, fmt.Sprintf("the policy is not enforced: the Pod reaches the API server at %v", server),
			"Use a network plugin that enforces NetworkPolicies, and keep sandboxes off the API server's own node, which no policy hides.")
	}
	return check(CheckOK, fmt.Sprintf("a policy denies all traffic, and is seen to be enforced: the Pod cannot reach the API server at %v", server), "")
}

// apiServerAddress returns the address that Kubernetes has put in the Pod's environment.
func apiServerAddress(ctx context.Context, runner *link.Runner) (netip.AddrPort, error) {
	var out shortBuffer
	run := wire.Run{Script: `echo "$KUBERNETES_SERVICE_HOST" "$KUBERNETES_SERVICE_PORT"`}
	if _, err := runner.Run(ctx, run, link.Streams{Stdout: &out, Stderr: io.Discard}); err != nil {
		return netip.AddrPort{}, err
	}
	var host string
	var port uint16
	_, unread := fmt.Sscan(out.String(), &host, &port)
	address, err := netip.ParseAddr(host)
	if unread != nil || err != nil {
		return netip.AddrPort{}, errors.New("the Pod has no address of the API server to try")
	}
	return netip.AddrPortFrom(address, port), nil
}

// connects reports whether the sandbox can open a connection. It sends nothing on it.
func connects(ctx context.Context, runner *link.Runner, to netip.AddrPort) (connected bool, err error) {
	attempt, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	err = runner.Forward(attempt, wire.Forward{Addresses: []netip.Addr{to.Addr()}, Port: to.Port()}, func() (link.Conn, error) {
		connected = true
		return nil, io.EOF
	})
	dropped := attempt.Err() != nil && ctx.Err() == nil
	// These are the runner's words for a connection that failed. Any other error says nothing about the network.
	refused := err != nil && (strings.HasPrefix(err.Error(), "nothing listens on port") || strings.HasPrefix(err.Error(), "cannot connect to port"))
	if connected || dropped || refused {
		return connected, nil
	}
	return false, err
}

// A shortBuffer refuses more than a line's worth of output.
type shortBuffer struct{ bytes.Buffer }

func (b *shortBuffer) Write(p []byte) (int, error) {
	if b.Len()+len(p) > 1024 {
		return 0, io.ErrShortWrite
	}
	return b.Buffer.Write(p)
}
