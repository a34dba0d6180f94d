package httpapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/fault"
)

const maxLockBody = 64 << 10

func listSandboxes(w http.ResponseWriter, _ *http.Request, caller *gateway.Caller) error {
	return writeJSON(w, http.StatusOK, struct {
		Sandboxes []gateway.Status `json:"sandboxes"`
	}{orEmpty(caller.Sandboxes())})
}

func getLock(w http.ResponseWriter, _ *http.Request, sandbox *gateway.Access) error {
	return writeJSON(w, http.StatusOK, sandbox.Status().Lock)
}

func putLock(w http.ResponseWriter, r *http.Request, sandbox *gateway.Access) error {
	body, err := readBody(w, r, maxLockBody, "shorten the reason")
	if err != nil {
		return err
	}
	var change gateway.LockChange
	if err := decodeStrictly(body, &change); err != nil {
		return fault.New(fault.BadInput, `the body must be JSON such as {"state":"unlocked","for":"30m","reason":"release"}: %v`, err)
	}
	lock, err := sandbox.SetLock(r.Context(), change)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, lock)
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
