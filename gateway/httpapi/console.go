package httpapi

import (
	"net/http"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/web"
)

func newSignInLink(w http.ResponseWriter, r *http.Request, caller *gateway.Caller) error {
	link, err := caller.NewSignInLink(r.Context())
	if err != nil {
		return err
	}
	w.Header().Set("Cache-Control", "no-store")
	return web.WriteJSON(w, http.StatusOK, link)
}
