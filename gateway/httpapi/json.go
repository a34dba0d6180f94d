package httpapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/sandgate/sandgate/internal/fault"
)

// methodNotAllowed is the one failure that only this door has.
const methodNotAllowed fault.Code = "method_not_allowed"

func statusOf(code fault.Code) int {
	switch code {
	case fault.BadInput:
		return http.StatusBadRequest
	case fault.Unauthorized:
		return http.StatusUnauthorized
	case fault.Denied, fault.Forbidden:
		return http.StatusForbidden
	case fault.NotFound:
		return http.StatusNotFound
	case methodNotAllowed:
		return http.StatusMethodNotAllowed
	case fault.Conflict:
		return http.StatusConflict
	case fault.TooLarge:
		return http.StatusRequestEntityTooLarge
	case fault.TooMany:
		return http.StatusTooManyRequests
	case fault.Unreachable:
		return http.StatusBadGateway
	case fault.Unavailable:
		return http.StatusServiceUnavailable
	default:
		return http.StatusInternalServerError
	}
}

// explain prefers the reason that the server gave for ending a request, such as
// its own shutdown, to the error which that caused further down.
func explain(ctx context.Context, err error) *fault.Error {
	if cause, ok := errors.AsType[*fault.Error](context.Cause(ctx)); ok {
		return cause
	}
	return fault.From(err)
}

func writeError(w http.ResponseWriter, failure *fault.Error) {
	reply := failure.Reply()
	if failure.Code == fault.Unauthorized {
		w.Header().Set("WWW-Authenticate", `Bearer realm="sandgate"`)
	}
	if failure.Code == fault.TooMany || failure.Code == fault.Unavailable {
		w.Header().Set("Retry-After", "1")
	}
	_ = writeJSON(w, statusOf(failure.Code), reply) // Strings and a number always encode.
}

// writeJSON fails only if value cannot be encoded, and has then written nothing.
func writeJSON(w http.ResponseWriter, status int, value any) error {
	var body bytes.Buffer
	if err := newEncoder(&body).Encode(value); err != nil {
		return fmt.Errorf("encode the reply: %w", err)
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(body.Len()))
	w.WriteHeader(status)
	_, _ = w.Write(body.Bytes()) // A caller that has left cannot be told.
	return nil
}

func newEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

// readBody reads at most limit bytes. The remedy goes into the error for more.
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

// decodeStrictly refuses unknown fields: a misspelt "for" would unlock for good.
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
