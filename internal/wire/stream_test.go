package wire

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"testing"
	"testing/iotest"
)

// connect returns the two ends of one stream. The gateway's end receives up to limit bytes.
func connect(t *testing.T, limit int) (gateway, runner *Stream) {
	t.Helper()
	near, far := net.Pipe()
	opener, err1 := GatewaySide(near, false)
	acceptor, err2 := RunnerSide(far)
	if err := errors.Join(err1, err2); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = opener.Close(), acceptor.Close() })
	opened, err1 := opener.OpenStream(t.Context())
	accepted, err2 := acceptor.AcceptStream()
	if err := errors.Join(err1, err2); err != nil {
		t.Fatal(err)
	}
	return NewStream(opened, limit), NewStream(accepted, Unbounded)
}

func TestARunnerCannotSendWithoutBound(t *testing.T) {
	gateway, runner := connect(t, 2*ChunkSize)
	go func() {
		for range 50 {
			_ = runner.Send(Event{Data: make(Chunk, ChunkSize)})
		}
		_ = runner.Send(Event{Text: strings.Repeat("x", 8<<20)})
	}()
	for range 50 {
		if err := gateway.Receive(new(Event)); err != nil {
			t.Fatalf("a message within the limit: %v", err)
		}
	}
	if err := gateway.Receive(new(Event)); !errors.Is(err, errTooLarge) {
		t.Errorf("a message past the limit gave %v", err)
	}
}

func TestInputArrivesWhole(t *testing.T) {
	want := make([]byte, 5*ChunkSize+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(want)
	gateway, runner := connect(t, ChunkSize)
	go func() { _, _ = gateway.SendInput(iotest.DataErrReader(bytes.NewReader(want))) }()
	if got, err := io.ReadAll(runner.Input()); err != nil || !bytes.Equal(got, want) {
		t.Errorf("got %d bytes and %v, want the %d that were sent", len(got), err, len(want))
	}
}

func TestInputThatBreaksOffIsNotComplete(t *testing.T) {
	gateway, runner := connect(t, ChunkSize)
	if err, _ := gateway.SendInput(io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrUnexpectedEOF))); err == nil {
		t.Error("the reader's failure was not reported")
	}
	gateway.Reset()
	if _, err := io.ReadAll(runner.Input()); err == nil {
		t.Error("the runner took the input for complete")
	}
}

func TestNamesNeedNotBeUTF8(t *testing.T) {
	gateway, runner := connect(t, ChunkSize)
	var got Request
	if err := errors.Join(gateway.Send(Request{Read: "/caf\xe9"}), runner.Receive(&got)); err != nil || got.Read != "/caf\xe9" {
		t.Errorf("got %q and %v", got.Read, err)
	}
}
