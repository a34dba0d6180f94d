package mcpapi

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	firstProgressDelay = time.Second
	progressInterval   = 5 * time.Second
)

// reportProgress tells a client that gave a progress token how many seconds its
// call has taken, which lets it put off its own timeout. ctx must be the
// handler's, by which the SDK finds the reply. Nothing is sent once stop returns.
func reportProgress(ctx context.Context, request *mcp.CallToolRequest) (stop func()) {
	if request.Params == nil || request.Params.GetProgressToken() == nil {
		return func() {}
	}
	stopped := make(chan struct{})
	var reporting sync.WaitGroup
	reporting.Go(func() {
		start := time.Now()
		for delay := firstProgressDelay; ; delay = progressInterval {
			select {
			case <-stopped:
				return
			case <-time.After(delay):
			}
			elapsed := time.Since(start).Round(time.Second)
			err := request.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{
				ProgressToken: request.Params.GetProgressToken(), Progress: elapsed.Seconds(),
				Message: fmt.Sprintf("still running after %v", elapsed),
			})
			if err != nil {
				return
			}
		}
	})
	return func() {
		close(stopped)
		reporting.Wait()
	}
}
