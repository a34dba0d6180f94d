package httpapi

import (
	"net/http"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/internal/fault"
)

// handleCORS refuses requests from origins that are not listed, and answers the
// preflights of those that are. It reports whether r still needs an answer.
//
// An origin that matches the Host header must be listed too, since after DNS
// rebinding a hostile page controls both.
func (d *door) handleCORS(w http.ResponseWriter, r *http.Request) bool {
	origin := r.Header.Get("Origin")
	if origin == "" {
		return true
	}
	header := w.Header()
	header.Add("Vary", "Origin")
	listed := slices.ContainsFunc(d.options.AllowedOrigins, func(allowed string) bool {
		return strings.EqualFold(strings.TrimSuffix(allowed, "/"), origin)
	})
	if !listed {
		writeError(w, fault.New(fault.Forbidden, "pages from %q may not call this gateway: add the origin to listen.allowed_origins", origin))
		return false
	}
	header.Set("Access-Control-Allow-Origin", origin)
	header.Set("Access-Control-Expose-Headers", "Mcp-Session-Id, Retry-After")
	if r.Method != http.MethodOptions || r.Header.Get("Access-Control-Request-Method") == "" {
		return true
	}
	header.Set("Access-Control-Allow-Methods", "GET, POST, PUT, DELETE")
	header.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
	w.WriteHeader(http.StatusNoContent)
	return false
}
