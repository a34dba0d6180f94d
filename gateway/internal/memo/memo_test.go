package memo

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestFetchesOnlyWhenDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var v Value[string, int]
		for i, step := range []struct {
			after, takes time.Duration
			key          string
			want         int
			current      bool
		}{
			{0, 0, "a", 1, true},
			{30 * time.Second, 0, "a", 1, true},
			{0, 0, "b", 2, true},
			{time.Second, 0, "c", 2, false},
			{10 * time.Second, 0, "c", 3, true},
			{time.Minute, 20 * time.Second, "c", 3, false},
			{15 * time.Second, 20 * time.Second, "c", 3, false},
			{15 * time.Second, 0, "c", 4, true},
		} {
			time.Sleep(step.after)
			got, current := v.Get(t.Context(), Refresh[string, int]{
				Now: time.Now(), Key: step.key, MinAge: 10 * time.Second, MaxAge: time.Minute, Wait: time.Second,
				Fetch: func(_ context.Context, previous int) int {
					time.Sleep(step.takes)
					return previous + 1
				},
			})
			if got != step.want || current != step.current {
				t.Errorf("step %d gave %d, %v; want %d, %v", i, got, current, step.want, step.current)
			}
		}
	})
}
