package gateway

import (
	"context"
	"fmt"
	"time"

	"github.com/sandgate/sandgate/gateway/internal/provision"
)

const (
	measurePause = time.Minute
	// measureRest times the length of a measurement is the least wait for the next.
	measureRest = 10
)

// Size is how much a workspace with a size limit held when it was last measured.
type Size = provision.Size

func (g *Gateway) measureSoon() {
	select {
	case g.remeasure <- struct{}{}:
	default:
	}
}

// watchSizes measures workspaces until the gateway closes.
func (g *Gateway) watchSizes() {
	ticker := g.clock.NewTicker(measurePause)
	g.tending.Go(func() {
		defer ticker.Stop()
		for g.ctx.Err() == nil {
			began := time.Now()
			g.measure()
			select {
			case <-time.After(measureRest * time.Since(began)):
			case <-g.ctx.Done():
			}
			select {
			case <-ticker.Chan():
			case <-g.remeasure:
			case <-g.ctx.Done():
			}
		}
	})
}

// measure asks once for each template that has a limit and a sandbox whose size may have changed.
func (g *Gateway) measure() {
	type source struct{ template, engine string }
	due := map[source][]*sandbox{}
	for _, s := range g.all() {
		if m := s.made; m != nil && m.plan.Load().template.SizeLimit != "" {
			m.mu.Lock()
			// What a command left running may write without any use.
			if _, runner, _ := s.link.State(); !m.measured || runner != nil {
				from := source{m.plan.Load().template.Name, m.plan.Load().template.Host}
				due[from] = append(due[from], s)
			}
			m.measured = true
			m.mu.Unlock()
		}
	}
	for from, sandboxes := range due {
		ctx, cancel := context.WithTimeout(g.ctx, changePatience)
		usage, err := sandboxes[0].made.plan.Load().workspaces.Sizes(ctx)
		cancel()
		if err != nil && g.ctx.Err() == nil {
			g.log.Warn("cannot measure workspaces", "template", from.template, "error", err)
		}
		for _, s := range sandboxes {
			found, ok := usage[s.settings.Name]
			s.noteUsage(found, ok)
		}
	}
}

func (s *sandbox) noteUsage(usage Size, known bool) {
	m := s.made
	m.mu.Lock()
	defer m.mu.Unlock()
	if !known {
		m.measured = false
		return
	}
	if usage.Over && !m.usage.Over {
		s.log.Warn("the workspace is over its size limit", "bytes", usage.Bytes, "limit", usage.Limit)
	}
	m.usage = usage
}

// sizeWarning returns the line that tells an agent that its workspace is too large, or "".
// Commands go on running, since they are how space is freed.
func (s *sandbox) sizeWarning() string {
	if s.made == nil {
		return ""
	}
	var status Status
	if s.made.describe(&status); status.Size == nil || !status.Size.Over {
		return ""
	}
	return fmt.Sprintf("sandgate: the workspace is over its size limit (%s when last measured): delete what you do not need from %s", status.Size, s.settings.WorkingDir)
}
