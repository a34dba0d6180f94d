package httpapi

import (
	"net/http"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/web"
)

const maxLockBody = 64 << 10

func getLock(w http.ResponseWriter, _ *http.Request, sandbox *gateway.Access) error {
	return web.WriteJSON(w, http.StatusOK, sandbox.Status().Lock)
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
	return web.WriteJSON(w, http.StatusOK, lock)
}
