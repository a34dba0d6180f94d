package state_test

import (
	"context"
	"sync"
	"testing"

	"github.com/sandgate/sandgate/internal/state"
)

func TestAskingAboutTheOwnerKeepsNoGatewayOut(t *testing.T) {
	path := t.TempDir()
	var asking sync.WaitGroup
	defer asking.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	asking.Go(func() {
		for ctx.Err() == nil {
			state.InUse(path)
		}
	})
	for range 100 {
		dir, err := state.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		during := state.InUse(path)
		if err := dir.Close(); err != nil {
			t.Fatal(err)
		}
		if after := state.InUse(path); !during || after {
			t.Fatalf("in use while open: %v; after closing: %v", during, after)
		}
	}
}
