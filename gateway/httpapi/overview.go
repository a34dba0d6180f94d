package httpapi

import (
	"net/http"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/web"
)

func getOverview(w http.ResponseWriter, r *http.Request, sandbox *gateway.Access) error {
	overview, err := sandbox.Overview(r.Context())
	if err != nil {
		return err
	}
	return web.WriteJSON(w, http.StatusOK, overview)
}

func listPullRequests(w http.ResponseWriter, r *http.Request, sandbox *gateway.Access) error {
	list, err := sandbox.PullRequests(r.Context())
	if err != nil {
		return err
	}
	return web.WriteJSON(w, http.StatusOK, list)
}
