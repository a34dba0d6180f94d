package gateway

import (
	"context"
	"encoding/json"
	"io"

	"github.com/sandgate/sandgate/gateway/internal/tools"
	"github.com/sandgate/sandgate/internal/wire"
)

type (
	// A Terminal asks for a pseudo-terminal as the stdin, stdout and stderr of a Process.
	Terminal = tools.Terminal
	// A WindowSize is a terminal's size in characters.
	WindowSize = wire.WindowSize
	// Resizes carries a terminal's changes of size to its command.
	Resizes = tools.Resizes
)

// NewResizes returns a channel that holds the latest size.
func NewResizes() Resizes { return tools.NewResizes() }

// StreamWithResizes is StreamWithStdin for an input that may ask for a terminal, whose size then follows resizes.
func (a *Access) StreamWithResizes(ctx context.Context, name string, input json.RawMessage, stdin io.Reader, resizes Resizes, stdout, stderr io.Writer) (Exit, error) {
	return a.tools().StreamWithStdin(ctx, name, input, stdin, resizes, stdout, stderr)
}
