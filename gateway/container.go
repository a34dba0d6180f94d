package gateway

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sandgate/sandgate/gateway/internal/call"
	"github.com/sandgate/sandgate/gateway/internal/sandbox"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/wire"
)

// inspectTimeout bounds the wait for the engines that may know a container's name.
const inspectTimeout = 5 * time.Second

// Container describes the sandbox, without waiting for it.
func (a *Access) Container() Container { return a.sandbox.Container() }

// Containers describes the caller's sandboxes, its default first.
func (c *Caller) Containers(ctx context.Context) []Container {
	return inspect(ctx, c.gateway.sandboxes.Reachable(c.client))
}

func inspect(ctx context.Context, sandboxes []*sandbox.Sandbox) []Container {
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	list := make([]Container, len(sandboxes))
	var inspecting sync.WaitGroup
	for i, s := range sandboxes {
		inspecting.Go(func() { list[i] = s.Inspect(ctx) })
	}
	inspecting.Wait()
	return list
}

// Container opens the sandbox that ref means to a Docker client. In order, that
// is a sandbox's name, a whole id or a real container's name, or the start of
// just one id. Of sandboxes that share a container, it means the caller's first.
func (c *Caller) Container(ctx context.Context, ref string) (*Access, error) {
	ref = strings.TrimPrefix(ref, "/")
	missing := fault.New(fault.NotFound, "No such container: %.130s", ref)
	if ref == "" {
		return nil, missing
	}
	if s, err := c.gateway.sandboxes.Find(c.client, ref); err == nil {
		return &Access{c, s}, nil
	}
	own := c.gateway.sandboxes.Reachable(c.client)
	isNamed := func(k Container) bool { return ref == k.ID || ref == k.RealID || ref == k.RealName }
	// What is already known is tried first, so that usually no engine is asked.
	for _, s := range own {
		if k := s.Container(); isNamed(k) {
			return &Access{caller: c, sandbox: s}, nil
		} else if k.RealName != "" && k.RealID == "" {
			break
		}
	}
	list := inspect(ctx, own)
	if i := slices.IndexFunc(list, isNamed); i >= 0 {
		return &Access{caller: c, sandbox: own[i]}, nil
	}
	var found *Access
	var foundID string
	for i, k := range list {
		for _, id := range []string{k.ID, k.RealID} {
			if !strings.HasPrefix(id, ref) || id == foundID {
				continue
			}
			if found != nil {
				return nil, fault.New(fault.BadInput, "several ids start with %s: give more of the id, or the sandbox's name", ref)
			}
			found, foundID = &Access{caller: c, sandbox: own[i]}, id
		}
	}
	if found == nil {
		return nil, c.caller().Refuse(missing)
	}
	return found, nil
}

// CheckUser refuses a USER[:GROUP], by name or number, that is not the one
// that the sandbox's commands run as.
func (a *Access) CheckUser(ctx context.Context, asked string) error {
	spec := a.sandbox.Spec()
	if asked == "" || spec.Docker != nil && asked == spec.Docker.User {
		return nil
	}
	return a.do(ctx, call.Op{
		Entry: audit.Entry{Event: audit.Sandbox, Op: "user", Target: asked}, Who: call.Anyone, Record: call.OnlyFailure,
		Decide: func(ctx context.Context, c *call.Call) error { return c.Connect(ctx) },
		Run:    func(_ context.Context, c *call.Call) error { return checkUser(asked, spec.Sandbox, c.Runner.Info) },
	})
}

func checkUser(asked string, settings config.Sandbox, info wire.Info) error {
	is := func(asked, name string, id int) bool {
		return asked == "" || asked == name || asked == strconv.Itoa(id) || asked == "root" && id == 0
	}
	if user, group, _ := strings.Cut(asked, ":"); is(user, info.User, info.UID) && is(group, info.Group, info.GID) {
		return nil
	}
	remedy := "a local sandbox has the gateway's user, and no docker.user setting"
	if settings.Docker != nil {
		remedy = "the operator can change that with the sandbox's docker.user setting"
	} else if settings.Kubernetes != nil {
		remedy = "Kubernetes runs every command as the container's own user"
	} else if settings.SSH != nil {
		remedy = "the operator can change the user in the sandbox's ssh.host setting"
	}
	return fault.New(fault.Forbidden, "--user %.80q is refused: sandbox %s runs commands as %d:%d; %s", asked, settings.Name, info.UID, info.GID, remedy)
}
