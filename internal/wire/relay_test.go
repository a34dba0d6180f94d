package wire

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"testing"
	"testing/iotest"
)

func TestRelayLosesNothing(t *testing.T) {
	for _, size := range []int{0, 1, 4 << 10, 4<<10 + 1, 3*relaySize + 7} {
		data := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(data)
		for _, end := range []error{io.EOF, io.ErrUnexpectedEOF} {
			var got bytes.Buffer
			err := Relay(&got, io.MultiReader(bytes.NewReader(data), iotest.ErrReader(end)))
			if !bytes.Equal(got.Bytes(), data) || errors.Is(end, io.EOF) != (err == nil) {
				t.Errorf("%d bytes and then %v gave %d bytes and %v", size, end, got.Len(), err)
			}
		}
	}
}
