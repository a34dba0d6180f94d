package console

import (
	"net/http"
	"strings"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/fault"
)

// signedIn runs next for an operator, and turns everyone else away.
func (d *door) signedIn(next handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller, err := d.operator(r)
		if err != nil {
			d.renderError(w, r, nil, err)
		} else if err := next(w, r, caller); err != nil {
			d.renderError(w, r, caller, err)
		}
	})
}

// operator returns the operator who sent r. An open event stream asks again before each message.
func (d *door) operator(r *http.Request) (*gateway.Caller, error) {
	caller, err := d.gateway.ByToken(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), gateway.DoorConsole)
	if err != nil {
		return nil, err
	}
	if !caller.IsOperator() {
		return nil, fault.New(fault.Forbidden, "only an operator may use the console")
	}
	return caller, nil
}
