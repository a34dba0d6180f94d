package batch

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"testing"
	"testing/synctest"
)

func TestEveryByteArrivesInOrderWithoutFlush(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	random, want := rand.New(source), make([]byte, 4<<20)
	_, _ = source.Read(want)
	from, to := io.Pipe()
	go func() {
		w := NewWriter(to)
		for rest := want; len(rest) > 0; {
			n, err := w.Write(rest[:min(len(rest), 1+random.IntN(1<<random.IntN(17)))])
			if rest = rest[n:]; err != nil {
				to.CloseWithError(err)
				return
			}
		}
	}()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(from, got); err != nil || !bytes.Equal(got, want) {
		t.Errorf("the bytes differ (%v)", err)
	}
}

func TestAStalledPeerHoldsUpTheWriterUntilItFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		from, to := io.Pipe()
		w, accepted, failed := NewWriter(to), 0, make(chan error)
		go func() {
			for {
				n, err := w.Write(make([]byte, large))
				if err != nil {
					failed <- err
					return
				}
				accepted += n
			}
		}()
		synctest.Wait()
		if accepted < maxQueued || accepted > 2*maxQueued {
			t.Errorf("%d bytes were accepted", accepted)
		}
		lost := errors.New("lost")
		from.CloseWithError(lost)
		if err := <-failed; !errors.Is(err, lost) || !errors.Is(w.Flush(), lost) {
			t.Errorf("got %v from Write and %v from Flush", err, w.Flush())
		}
	})
}
