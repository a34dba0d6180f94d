package fault

import (
	"errors"
	"fmt"
	"testing"
)

func TestFrom(t *testing.T) {
	missing := New(NotFound, "no sandbox %q", "box")
	if got := From(fmt.Errorf("call: %w", missing)); got != missing || got.Error() != `no sandbox "box"` {
		t.Errorf("a wrapped error became %+v", got)
	}
	if got := From(errors.New("100%")); *got != (Error{Code: Internal, Message: "100%"}) {
		t.Errorf("a plain error became %+v", got)
	}
	if got := From(nil); got != nil {
		t.Errorf("nil became %+v", got)
	}
}
