package sshapi

import (
	"math"

	"golang.org/x/crypto/ssh"

	"github.com/sandgate/sandgate/gateway"
)

// requestTerminal takes a pty-req (RFC 4254, section 6.2). Its modes are not applied.
func (n *session) requestTerminal(payload []byte) bool {
	var request struct {
		Type                         string
		Columns, Rows, Width, Height uint32
		Modes                        string
	}
	if n.terminal != nil || ssh.Unmarshal(payload, &request) != nil {
		return false
	}
	n.terminal = &gateway.Terminal{Type: request.Type, Size: windowSize(request.Rows, request.Columns), Resizes: gateway.NewResizes()}
	return true
}

// resize takes a window-change (RFC 4254, section 6.7).
func (n *session) resize(payload []byte) bool {
	var change struct{ Columns, Rows, Width, Height uint32 }
	if n.terminal == nil || ssh.Unmarshal(payload, &change) != nil {
		return false
	}
	n.terminal.Resizes.Send(windowSize(change.Rows, change.Columns))
	return true
}

func windowSize(rows, columns uint32) gateway.WindowSize {
	return gateway.WindowSize{Rows: uint16(min(rows, math.MaxUint16)), Columns: uint16(min(columns, math.MaxUint16))}
}
