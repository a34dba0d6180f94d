package link

import (
	"errors"
	"net"
	"os"
	"testing"
	"time"

	"github.com/libp2p/go-yamux/v5"

	"github.com/sandgate/sandgate/internal/wire"
)

func TestRunnerStreamsAreBounded(t *testing.T) {
	for name, c := range map[string]struct {
		tunnel  bool
		streams int
		silence time.Duration
	}{
		"no tunnel": {false, 1, time.Hour},
		"too many":  {true, 2 * wire.TunnelStreams, time.Hour},
		"silent":    {true, 1, time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			near, far := net.Pipe()
			gateway, err1 := wire.GatewaySide(near, c.tunnel)
			runner, err2 := wire.RunnerSide(far)
			if err := errors.Join(err1, err2); err != nil {
				t.Fatal(err)
			}
			defer runner.Close()
			defer gateway.Close()
			go func() {
				for err := error(nil); err == nil; {
					_, err = tunnelListener{gateway, c.silence}.Accept()
				}
			}()
			var last *yamux.Stream
			for range c.streams {
				if last, err1 = runner.OpenStream(t.Context()); err1 != nil {
					t.Fatal(err1)
				}
			}
			_ = last.SetReadDeadline(time.Now().Add(10 * time.Second))
			if _, err := last.Read(make([]byte, 1)); err == nil || os.IsTimeout(err) {
				t.Errorf("the last stream gave %v, want a reset", err)
			}
		})
	}
}
