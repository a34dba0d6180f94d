package tools

import (
	"context"
	"errors"
	"testing"
)

func TestLargeScriptsQueue(t *testing.T) {
	const large = 2 << 20
	done, err := awaitTurn(t.Context(), large)
	if err != nil {
		t.Fatal(err)
	}
	if judging.TryAcquire(1) {
		t.Error("there is room for another script beside a large one")
	}
	left, leave := context.WithCancel(t.Context())
	leave()
	if _, err := awaitTurn(left, large); !errors.Is(err, context.Canceled) {
		t.Errorf("a caller that left got %v", err)
	}
	if _, err := awaitTurn(left, len("ls")); err != nil {
		t.Errorf("a small script had to wait: %v", err)
	}
	done()
	if done, err = awaitTurn(t.Context(), large); err != nil {
		t.Fatal(err)
	}
	done()
}
