package gateway

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/link"
)

// lookupPatience bounds the wait for an engine that may know a name.
const lookupPatience = 5 * time.Second

// A Container is a sandbox as a Docker client sees it.
type Container struct {
	Status
	// ID follows from the sandbox's name. It is never the real container's,
	// which several sandboxes may share.
	ID string
	// User is who commands run as, or empty until that is known.
	User string
	// RealName, RealID and Image are those of the container behind a Docker
	// sandbox, as far as they are known.
	RealName, RealID, Image string
}

// Container describes the sandbox, without waiting for it.
func (a *Access) Container() Container { return a.sandbox.container() }

func (s *sandbox) container() Container {
	sum := sha256.Sum256([]byte("sandgate sandbox " + s.settings.Name))
	c := Container{Status: s.status(), ID: hex.EncodeToString(sum[:])}
	if _, runner, _ := s.link.State(); runner != nil {
		c.User = strconv.Itoa(runner.Info.UID) + ":" + strconv.Itoa(runner.Info.GID)
	}
	if d := s.settings.Docker; d != nil {
		c.User, c.RealName = cmp.Or(d.User, c.User), strings.TrimPrefix(d.Container, "/")
		if seen := s.backend.seen.Load(); seen != nil {
			c.RealName, c.RealID, c.Image = seen.Name, seen.ID, seen.Image
		}
	}
	return c
}

// Containers describes the caller's sandboxes, its default first.
func (c *Caller) Containers(ctx context.Context) []Container {
	return describeContainers(ctx, c.reachable())
}

// describeContainers asks an engine only about a sandbox that is not connected,
// whose container may have been replaced.
func describeContainers(ctx context.Context, sandboxes []*sandbox) []Container {
	ctx, cancel := context.WithTimeout(ctx, lookupPatience)
	defer cancel()
	list := make([]Container, len(sandboxes))
	var asking sync.WaitGroup
	for i, s := range sandboxes {
		asking.Go(func() {
			if state, _, _ := s.link.State(); state != link.Ready && s.backend.container != nil && s.made == nil {
				_, _ = s.backend.inspect(ctx) // What was last seen stands, and a command will report the cause.
			}
			list[i] = s.container()
		})
	}
	asking.Wait()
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
	if a, err := c.Sandbox(ref); err == nil {
		return a, nil
	}
	own := c.reachable()
	isNamed := func(k Container) bool { return ref == k.ID || ref == k.RealID || ref == k.RealName }
	// No engine is asked while what was last seen settles it.
	for _, s := range own {
		if k := s.container(); isNamed(k) {
			return &Access{caller: c, sandbox: s}, nil
		} else if k.RealName != "" && k.RealID == "" {
			break
		}
	}
	list := describeContainers(ctx, own)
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
		return nil, missing
	}
	return found, nil
}

// CheckUser refuses a USER[:GROUP], by name or number, that is not the one
// that the sandbox's commands run as.
func (a *Access) CheckUser(ctx context.Context, asked string) error {
	settings := a.sandbox.settings
	if asked == "" || settings.Docker != nil && asked == settings.Docker.User {
		return nil
	}
	defer a.sandbox.use()()
	runner, err := a.sandbox.link.Runner(ctx)
	if err != nil {
		return err
	}
	info := runner.Info
	is := func(asked, name string, id int) bool {
		return asked == "" || asked == name || asked == strconv.Itoa(id) || asked == "root" && id == 0
	}
	if user, group, _ := strings.Cut(asked, ":"); is(user, info.User, info.UID) && is(group, info.Group, info.GID) {
		return nil
	}
	remedy := "a local sandbox has the gateway's user, and no docker.user setting"
	if settings.Docker != nil {
		remedy = "the operator can change that with the sandbox's docker.user setting"
	} else if settings.SSH != nil {
		remedy = "the operator can change the user in the sandbox's ssh.host setting"
	}
	return fault.New(fault.Forbidden, "--user %.80q is refused: sandbox %s runs commands as %d:%d; %s", asked, settings.Name, info.UID, info.GID, remedy)
}
