package httpapi

import (
	"net/http"
	"net/url"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/web"
)

// doctor answers 200 whatever the checks find.
func doctor(w http.ResponseWriter, r *http.Request, caller *gateway.Caller) error {
	query, err := url.ParseQuery(r.URL.RawQuery)
	names := query["sandbox"]
	if query.Del("sandbox"); err != nil || len(query) > 0 {
		return fault.New(fault.BadInput, "the query takes only names, such as ?sandbox=box&sandbox=build")
	}
	diagnosis, err := caller.Doctor(r.Context(), names)
	if err != nil {
		return err
	}
	return web.WriteJSON(w, http.StatusOK, diagnosis)
}
