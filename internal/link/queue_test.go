package link

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestStartQueue(t *testing.T) {
	// The starts make three full groups, and the last group waits for two.
	for each, want := range map[time.Duration]time.Duration{time.Second: 3 * time.Second, time.Hour: 2*slowStart + time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			queue, began := NewStartQueue(), time.Now()
			var starts sync.WaitGroup
			for range 3 * maxStarts {
				starts.Go(func() {
					leave, err := queue.enter(t.Context())
					if err != nil {
						t.Error(err)
						return
					}
					defer leave()
					time.Sleep(each)
				})
			}
			if starts.Wait(); time.Since(began) != want {
				t.Errorf("starts of %v each took %v in all, want %v", each, time.Since(began), want)
			}
		})
	}
}
