package dockerapi

import (
	"math"
	"net/http"
	"strconv"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/fault"
)

// terminal returns the terminal that the exec asked for, or nil. Without stdin, -t only joins stderr to stdout.
func (e exec) terminal() *gateway.Terminal {
	if !e.request.Tty || !e.request.AttachStdin {
		return nil
	}
	return &gateway.Terminal{Size: consoleSize(e.request.ConsoleSize), Resizes: e.resizes}
}

// consoleSize reads the API's pair of height and width, which may be nil.
func consoleSize(pair *[2]uint) gateway.WindowSize {
	if pair == nil {
		return gateway.WindowSize{}
	}
	return gateway.WindowSize{Rows: uint16(min(pair[0], math.MaxUint16)), Columns: uint16(min(pair[1], math.MaxUint16))}
}

func (s *Server) resizeExec(w http.ResponseWriter, r *http.Request, _ *gateway.Caller) error {
	rows, rowsErr := strconv.ParseUint(r.URL.Query().Get("h"), 10, 16)
	columns, columnsErr := strconv.ParseUint(r.URL.Query().Get("w"), 10, 16)
	if rowsErr != nil || columnsErr != nil {
		return fault.New(fault.BadInput, "h and w must be the terminal's rows and columns, each from 0 to 65535")
	}
	if err := s.execs.resize(r.PathValue("id"), gateway.WindowSize{Rows: uint16(rows), Columns: uint16(columns)}); err != nil {
		return err
	}
	w.WriteHeader(http.StatusOK)
	return nil
}

// resize has no effect on an exec that has ended or has no terminal.
func (t *execTable) resize(id string, size gateway.WindowSize) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	e, err := t.find(id)
	if err == nil {
		e.resizes.Send(size)
	}
	return err
}
