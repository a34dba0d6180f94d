package gateway

import (
	"context"

	"golang.org/x/crypto/ssh"

	"github.com/sandgate/sandgate/gateway/internal/call"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
)

// A Door is the protocol by which a caller came.
type Door string

// The doors.
const (
	DoorHTTP    Door = "http"
	DoorMCP     Door = "mcp"
	DoorSSH     Door = "ssh"
	DoorDocker  Door = "docker"
	DoorConsole Door = "console"
)

// A Caller is a client that has proved who it is.
type Caller struct {
	gateway *Gateway
	client  config.Client
	door    Door
}

func (c *Caller) caller() call.Caller {
	return call.Caller{Services: &c.gateway.calls, Client: c.client, Door: string(c.door)}
}

// ByToken identifies the client that has token.
func (g *Gateway) ByToken(token string, door Door) (*Caller, error) {
	client, err := g.clients.Load().ByToken(token)
	if err != nil {
		return nil, g.RefuseLogin(door, err)
	}
	return &Caller{g, client, door}, nil
}

// ByName identifies a client whose door has already proved who it is, as a
// socket that only this client can open does.
func (g *Gateway) ByName(name string, door Door) (*Caller, error) {
	client, err := g.clients.Load().ByName(name)
	if err != nil {
		return nil, g.RefuseLogin(door, err)
	}
	return &Caller{g, client, door}, nil
}

// ByKey identifies the client that has key. Anyone can show a public key, so a
// door uses the Caller only once it has seen a signature. A good login may try
// several keys, so it is for the door to call RefuseLogin once all have failed.
func (g *Gateway) ByKey(key ssh.PublicKey, door Door) (*Caller, error) {
	client, err := g.clients.Load().ByKey(key)
	if err != nil {
		return nil, err
	}
	return &Caller{g, client, door}, nil
}

// RefuseLogin records that a request did not prove who sent it, and returns the error to answer with.
func (g *Gateway) RefuseLogin(door Door, cause error) error {
	return (&Caller{gateway: g, door: door}).caller().Refuse(fault.New(fault.Unauthorized, "%v", cause))
}

// Name returns the client's name.
func (c *Caller) Name() string { return c.client.Name }

// IsOperator reports whether the caller is an operator.
func (c *Caller) IsOperator() bool { return c.client.Operator }

// Admit counts a call against the caller's limits until done is called, or
// refuses it without waiting. The call's context ends if the client is removed.
// Every operation admits itself unless it is given that context, so Admit is only
// for a door that wants to refuse a request before it reads the body.
func (c *Caller) Admit(ctx context.Context) (call context.Context, done func(), err error) {
	return c.caller().Admit(ctx)
}

// Sandboxes describes those that the caller may reach, its default first.
func (c *Caller) Sandboxes() (list []Status) {
	for _, s := range c.gateway.sandboxes.Reachable(c.client) {
		list = append(list, s.Status())
	}
	return list
}

// Sandbox opens the sandbox called name, or the caller's default if name is
// empty. One that the caller may not reach looks like one that does not exist.
func (c *Caller) Sandbox(name string) (*Access, error) {
	s, err := c.gateway.sandboxes.Find(c.client, name)
	if err != nil {
		return nil, c.caller().Refuse(err)
	}
	return &Access{c, s}, nil
}
