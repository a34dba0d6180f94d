// Package fault holds the errors that a caller of the gateway is meant to read.
// Each has a code, which a front door turns into its own protocol's status.
package fault

import (
	"errors"
	"fmt"
)

// A Code is the kind of a failure, as it appears in the "code" field of a reply.
type Code string

// The kinds of failure.
const (
	BadInput     Code = "bad_input"
	Unauthorized Code = "unauthorized"
	// Denied is a policy's verdict on a command.
	Denied Code = "denied"
	// Pending is a call that needs an operator's approval, and has had no answer yet.
	Pending Code = "pending"
	// Forbidden is any other refusal to a known caller.
	Forbidden   Code = "forbidden"
	NotFound    Code = "not_found"
	Conflict    Code = "conflict"
	TooLarge    Code = "too_large"
	TooMany     Code = "too_many"
	Unreachable Code = "unreachable"
	// Unavailable is a call that the gateway did not begin, since it is stopping.
	Unavailable Code = "unavailable"
	Internal    Code = "internal"
)

// The exit codes that the gateway gives in place of a command's own, as timeout(1) does.
const (
	ExitTimedOut = 124
	ExitFailed   = 125 // the gateway or the sandbox failed, or the input was bad
	ExitDenied   = 126
	ExitNotFound = 127
)

// An Error says what failed, on what, and what to do next.
type Error struct {
	Code    Code
	Message string
	// Rule is the id of the rule behind a denial, and otherwise empty.
	Rule string
	// Approval is the id of the request that is pending, or that an operator denied.
	Approval string
}

func (e *Error) Error() string { return e.Message }

// A Reply is an Error as JSON, at the HTTP and MCP doors.
type Reply struct {
	Error    string `json:"error"`
	Code     Code   `json:"code"`
	Rule     string `json:"rule,omitempty"`
	Approval string `json:"approval,omitempty"`
	ExitCode int    `json:"exit_code,omitempty"`
}

// ByRule reports whether a rule stopped the call, for good or until it is approved.
func (e *Error) ByRule() bool { return e.Code == Denied || e.Code == Pending }

// Reply gives a denial the exit code that it has at every door.
func (e *Error) Reply() Reply {
	reply := Reply{Error: e.Message, Code: e.Code, Rule: e.Rule, Approval: e.Approval}
	if e.ByRule() {
		reply.ExitCode = ExitDenied
	}
	return reply
}

// New returns an Error whose message is formatted as by fmt.Sprintf.
func New(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// From returns the Error in err's chain, or else an Internal one with err's
// text. It returns nil for nil.
func From(err error) *Error {
	if err == nil {
		return nil
	}
	var e *Error
	if errors.As(err, &e) {
		return e
	}
	return &Error{Code: Internal, Message: err.Error()}
}
