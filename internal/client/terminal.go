package client

import (
	"context"
	"encoding/json"
	"io"

	"github.com/sandgate/sandgate/internal/wire"
)

// A Terminal asks for a pseudo-terminal as a command's stdin, stdout and stderr.
type Terminal struct {
	// Type is the value of TERM.
	Type string `json:"type,omitempty"`
	wire.WindowSize
	// Resizes, which may be nil, carries later sizes.
	Resizes <-chan wire.WindowSize `json:"-"`
}

type resizeLine struct {
	Type string `json:"type"`
	wire.WindowSize
}

// sendResizes writes a line for each change of size, until ctx or the request ends.
func (t *Terminal) sendResizes(ctx context.Context, w io.Writer) {
	for {
		select {
		case size := <-t.Resizes:
			if json.NewEncoder(w).Encode(resizeLine{Type: "resize", WindowSize: size}) != nil {
				return
			}
		case <-ctx.Done():
			return
		}
	}
}
