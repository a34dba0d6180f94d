package metrics

import (
	"testing"
	"time"

	"github.com/sandgate/sandgate/internal/audit"
)

func TestACallIsCountedByItsOutcome(t *testing.T) {
	for want, e := range map[string]audit.Entry{
		"ok": {ExitCode: new(0)}, "nonzero_exit": {ExitCode: new(1)}, "timed_out": {ExitCode: new(124), TimedOut: true},
		"denied": {ExitCode: new(126), Verdict: audit.Deny}, "canceled": {ExitCode: new(125), Error: "canceled"},
	} {
		m := New(nil)
		m.CountCall("box", e, time.Second)
		if !m.calls.DeleteLabelValues("box", "", "", want) {
			t.Errorf("%+v was not counted as %s", e, want)
		}
		if counted := m.denials.DeleteLabelValues("box", "", e.Verdict); counted != (want == "denied") {
			t.Errorf("%s: counted as a denial: %v", want, counted)
		}
	}
}
