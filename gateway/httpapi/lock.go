package httpapi

import (
	"encoding/json"
	"net/http"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/config"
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
	// A LockChange cannot tell an empty or null "for" from none, which unlocks for good.
	var written struct{ For json.RawMessage }
	if json.Unmarshal(body, &written) == nil && written.For != nil && change.For == "" && change.State == config.Unlocked {
		return fault.New(fault.BadInput, "for must be a duration above 0, such as 30m, not %s: leave it out to unlock for good", written.For)
	}
	lock, err := sandbox.SetLock(r.Context(), change)
	if err != nil {
		return err
	}
	return web.WriteJSON(w, http.StatusOK, lock)
}
