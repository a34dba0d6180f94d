package gateway

import (
	"crypto/sha256"
	"fmt"
	"path"
	"slices"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
)

// A Door is the protocol by which a caller came.
type Door string

// The doors.
const (
	DoorHTTP   Door = "http"
	DoorMCP    Door = "mcp"
	DoorSSH    Door = "ssh"
	DoorDocker Door = "docker"
)

// Tokens are looked up by their hash, so the time that takes tells nothing about them.
type tokenHash [sha256.Size]byte

func (g *Gateway) loadTokens(cfg *config.Config) (map[tokenHash]config.Client, error) {
	for _, forge := range cfg.Forges {
		token, _ := forge.Token() // The egress reports one that cannot be read.
		g.tokens.Add(token)
	}
	byToken := map[tokenHash]config.Client{}
	for _, client := range cfg.Clients {
		token, err := client.Token()
		if err == nil && token == "" {
			token, err = g.dir.Token(client.Name)
		}
		if err != nil {
			return nil, err
		}
		g.tokens.Add(token)
		hash := sha256.Sum256([]byte(token))
		if other, taken := byToken[hash]; taken {
			return nil, fmt.Errorf("clients %q and %q have the same token: give each its own", other.Name, client.Name)
		}
		byToken[hash] = client
	}
	return byToken, nil
}

// A Caller is a client that has proved who it is.
type Caller struct {
	gateway *Gateway
	client  config.Client
	door    Door
}

// ByToken identifies the client that has token.
func (g *Gateway) ByToken(token string, door Door) (*Caller, error) {
	if token == "" {
		return nil, fault.New(fault.Unauthorized, "the request has no token: send the header Authorization: Bearer TOKEN")
	}
	client, ok := g.roster.Load().byToken[sha256.Sum256([]byte(token))]
	if !ok {
		return nil, fault.New(fault.Unauthorized, "no client has this token: use the one that sandgate serve printed, or the one in the configuration")
	}
	return &Caller{gateway: g, client: client, door: door}, nil
}

// ByName identifies a client whose door has already proved who it is, as a
// socket that only this client can open does.
func (g *Gateway) ByName(name string, door Door) (*Caller, error) {
	if client, ok := g.roster.Load().byName[name]; ok {
		return &Caller{gateway: g, client: client, door: door}, nil
	}
	return nil, fault.New(fault.Unauthorized, "client %s is not in the configuration", name)
}

// Name returns the client's name.
func (c *Caller) Name() string { return c.client.Name }

// IsOperator reports whether the caller is an operator.
func (c *Caller) IsOperator() bool { return c.client.Operator }

// rank is the place of s in the caller's list, or -1 if it may not reach s. Those
// that it added or was given come after the rest, and an operator reaches all.
func (c *Caller) rank(s *sandbox) int {
	name, saved := s.settings.Name, s.origin.saved
	owns := s.made != nil && saved.Owner == c.Name()
	i := slices.IndexFunc(c.client.Sandboxes, func(glob string) bool {
		if s.origin.added && !owns {
			return glob == name // Another client picked the name, perhaps to fit a glob.
		}
		matched, _ := path.Match(glob, name)
		return matched
	})
	if i < 0 && (owns || c.client.Operator || slices.Contains(saved.Clients, c.Name())) {
		return len(c.client.Sandboxes)
	}
	return i
}

// reachable returns the caller's sandboxes, its default first.
func (c *Caller) reachable() []*sandbox {
	own := slices.DeleteFunc(c.gateway.all(), func(s *sandbox) bool { return c.rank(s) < 0 })
	slices.SortStableFunc(own, func(a, b *sandbox) int { return c.rank(a) - c.rank(b) })
	return own
}

// Sandboxes describes those that the caller may reach, its default first.
func (c *Caller) Sandboxes() []Status {
	var list []Status
	for _, s := range c.reachable() {
		list = append(list, s.status())
	}
	return list
}

// An Access is one caller's way into one sandbox.
type Access struct {
	caller  *Caller
	sandbox *sandbox
}

// Sandbox opens the sandbox called name, or the caller's default if name is
// empty. One that the caller may not reach looks like one that does not exist.
func (c *Caller) Sandbox(name string) (*Access, error) {
	if name == "" {
		own := c.reachable()
		if len(own) == 0 {
			return nil, fault.New(fault.NotFound, "client %s has no sandbox: create one, or list one under its sandboxes in the configuration", c.client.Name)
		}
		return &Access{caller: c, sandbox: own[0]}, nil
	}
	if s := c.gateway.find(name); s != nil && c.rank(s) >= 0 {
		return &Access{caller: c, sandbox: s}, nil
	}
	return nil, fault.New(fault.NotFound, "client %s has no sandbox named %.130q: sandgate status lists the ones it has", c.client.Name, name)
}

// Status describes the sandbox, without waiting for it.
func (a *Access) Status() Status { return a.sandbox.status() }
