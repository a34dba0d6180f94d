package jobs

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/link"
)

type noProcesses struct{}

func (noProcesses) End(context.Context, time.Duration) error { return nil }
func (noProcesses) Forget()                                  {}

func TestAJobOutlivesItsCallAndIsKeptForAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table, limits := Table{Clock: clockwork.NewRealClock()}, config.Limits{MaxJobs: 1, JobBufferBytes: 1024}
		ctx, cancel := context.WithCancel(t.Context())
		j, jobCtx, _ := table.Add(ctx, "a", limits)
		err := table.Start(ctx, j, limits, func() (link.Exit, error) {
			j.Started(noProcesses{})
			time.Sleep(time.Minute)
			j.Receive(false, 0, []byte("built"))
			return link.Exit{Code: 3}, jobCtx.Err()
		})
		if cancel(); err != nil {
			t.Fatal(err)
		}
		if _, _, err := table.Add(t.Context(), "a", limits); err == nil {
			t.Error("added a job over the limit")
		}
		if _, err := table.Find("b", j.ID); err == nil {
			t.Error("found another client's job")
		}
		j.Wait(t.Context(), nil, time.Hour, 100)
		if r := j.Read(nil, 100); r.Running || r.Lost || r.Output != "built" || *r.ExitCode != 3 {
			t.Errorf("got %+v", r)
		}
		for _, kept := range []bool{true, false} {
			time.Sleep(retention - time.Second)
			if _, err := table.Find("a", j.ID); (err == nil) != kept {
				t.Errorf("got %v, want kept: %v", err, kept)
			}
		}
	})
}
