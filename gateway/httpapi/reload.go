package httpapi

import (
	"net/http"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/web"
)

func (d *door) reload(w http.ResponseWriter, r *http.Request, caller *gateway.Caller) error {
	if d.options.Reload == nil {
		return noRoute(w, r)
	}
	report, err := d.options.Reload(r.Context(), caller)
	if err != nil {
		return err
	}
	return web.WriteJSON(w, http.StatusOK, report)
}
