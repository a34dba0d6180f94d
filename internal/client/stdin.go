package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"
)

// blankLineInterval is how often a request with a silent stdin sends a blank line. net/http
// reports a lost connection only once its read of the request's body has returned.
const blankLineInterval = time.Second

// A stdinLine is a piece of stdin, or its end.
type stdinLine struct {
	Type string `json:"type"`
	Data []byte `json:"data_base64,omitempty"`
}

// bodyWithStdin returns a request's body: the line input, and then stdin as it comes, with the sizes of terminal if that is not nil.
// If stdin cannot be read, it calls fail and never sends the line that ends stdin.
func bodyWithStdin(ctx context.Context, input []byte, stdin io.Reader, terminal *Terminal, fail context.CancelCauseFunc) io.Reader {
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { _ = w.CloseWithError(context.Cause(ctx)) })
	go func() {
		if _, err := w.Write(append(input, '\n')); err != nil {
			return
		}
		go sendBlankLines(w)
		if terminal != nil {
			go terminal.sendResizes(ctx, w)
		}
		if err := sendStdin(w, stdin); err != nil {
			fail(fmt.Errorf("read stdin: %w; the command was ended", err))
			return
		}
		_ = w.Close()
	}()
	return r
}

// sendStdin writes each line whole, and returns only an error of stdin. The response tells why a write failed.
func sendStdin(w io.Writer, stdin io.Reader) error {
	lines, buffer := json.NewEncoder(w), make([]byte, 64<<10)
	for {
		n, err := stdin.Read(buffer)
		switch {
		case n > 0 && lines.Encode(stdinLine{Type: "stdin", Data: buffer[:n]}) != nil:
			return nil
		case errors.Is(err, io.EOF):
			_ = lines.Encode(stdinLine{Type: "stdin_end"})
			return nil
		case err != nil:
			return err
		}
	}
}

func sendBlankLines(w io.Writer) {
	for range time.Tick(blankLineInterval) {
		if _, err := io.WriteString(w, "\n"); err != nil {
			return
		}
	}
}
