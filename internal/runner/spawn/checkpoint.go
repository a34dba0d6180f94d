package spawn

import (
	"time"

	"github.com/sandgate/sandgate/internal/wire"
)

// strayTimeout is how long a process that has outlived its command waits for a checkpoint. The gateway may be gone.
const strayTimeout = 5 * time.Minute

// Strays carries the requests for a checkpoint of processes that have outlived their commands.
func (c *Check) Strays() <-chan *wire.Question { return c.strays }

// awaitCheckpoint returns why the program of q must not start, or "". command is nil if it has ended.
func (c *Check) awaitCheckpoint(command *noticeSink, q *wire.Question) (refusal string) {
	if command != nil {
		if answer, ok := c.ask(command, q); ok {
			return answer.Refusal
		}
	}
	expired := make(chan struct{})
	defer time.AfterFunc(strayTimeout, func() { close(expired) }).Stop()
	stray := *q
	stray.ID ^= 1 << 62 // The command's end cancels the first request, whose refusal may still come.
	answer, ok := c.ask(&noticeSink{ended: expired, send: func(wire.Event) {
		select {
		case c.strays <- &stray:
		case <-expired:
		}
	}}, &stray)
	if !ok {
		return "sandgate: this program would discard work, and the gateway did not take a checkpoint in time"
	}
	return answer.Refusal
}
