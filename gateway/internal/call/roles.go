package call

import (
	"github.com/sandgate/sandgate/gateway/internal/sandbox"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
)

// A Role returns why a client may not do an operation in a sandbox that it can reach, or nil.
type Role func(config.Client, *sandbox.Sandbox) error

// Anyone is every client.
func Anyone(config.Client, *sandbox.Sandbox) error { return nil }

// Operator is every operator. action completes the sentence "only an operator can …".
func Operator(action string) Role {
	return func(client config.Client, _ *sandbox.Sandbox) error {
		if client.Operator {
			return nil
		}
		return fault.New(fault.Forbidden, "only an operator can %s, and client %s is not one", action, client.Name)
	}
}

// Owner is every operator and the client that created the sandbox, unless that is in the configuration.
func Owner(verb string) Role {
	return func(client config.Client, s *sandbox.Sandbox) error {
		switch {
		case !s.Origin.Added:
			return fault.New(fault.Forbidden, "sandbox %s is in the configuration, so the gateway does not %s it", s.Name, verb)
		case client.Operator || s.CreatedBy(client.Name):
			return nil
		}
		return fault.New(fault.Forbidden, "only an operator or the client that created sandbox %s can %s it", s.Name, verb)
	}
}
