package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/web"
)

// methodNotAllowed is the one failure that only this door has.
const methodNotAllowed fault.Code = "method_not_allowed"

// statuses gives the HTTP status of each kind of failure. Any other is a 500.
var statuses = map[fault.Code]int{
	fault.BadInput:     http.StatusBadRequest,
	fault.Unauthorized: http.StatusUnauthorized,
	fault.Denied:       http.StatusForbidden,
	fault.Pending:      http.StatusForbidden,
	fault.Forbidden:    http.StatusForbidden,
	fault.NotFound:     http.StatusNotFound,
	methodNotAllowed:   http.StatusMethodNotAllowed,
	fault.Conflict:     http.StatusConflict,
	fault.TooLarge:     http.StatusRequestEntityTooLarge,
	fault.TooMany:      http.StatusTooManyRequests,
	fault.Unreachable:  http.StatusBadGateway,
	fault.Unavailable:  http.StatusServiceUnavailable,
}

// faultOf returns the failure to report for err. If the gateway canceled ctx, as at
// shutdown, that is its reason for doing so, and not the error that the cancellation caused.
func faultOf(ctx context.Context, err error) *fault.Error {
	if cause, ok := errors.AsType[*fault.Error](context.Cause(ctx)); ok {
		return cause
	}
	return fault.From(err)
}

func writeError(w http.ResponseWriter, failure *fault.Error) {
	if failure.Code == fault.Unauthorized {
		w.Header().Set("WWW-Authenticate", `Bearer realm="sandgate"`)
	}
	if failure.Code == fault.TooMany || failure.Code == fault.Unavailable {
		w.Header().Set("Retry-After", "1")
	}
	_ = web.WriteJSON(w, cmp.Or(statuses[failure.Code], http.StatusInternalServerError), failure.Reply()) // Strings and a number always encode.
}

// noContent answers 204 if err is nil, and returns err.
func noContent(w http.ResponseWriter, err error) error {
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

// readBody reads a body of at most limit bytes. The error for a longer one ends with remedy.
func readBody(w http.ResponseWriter, r *http.Request, limit int64, remedy string) ([]byte, error) {
	if r.ContentLength <= limit {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
		if err == nil {
			return body, nil
		}
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); !tooLarge {
			return nil, fault.New(fault.BadInput, "read the request body: %v", err)
		}
	}
	return nil, fault.New(fault.TooLarge, "the request body is over the limit of %d bytes: %s", limit, remedy)
}

// decodeStrictly decodes one JSON value, and refuses unknown fields. Otherwise a
// misspelt "for" would turn a timed unlock into a permanent one.
func decodeStrictly(body []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("text follows the object")
	}
	return nil
}

// orEmpty keeps a list from being encoded as null.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
