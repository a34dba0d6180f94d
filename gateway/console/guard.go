package console

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/internal/fault"
)

const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// guard keeps other sites from framing, reading or calling the console. It reports whether r still needs an answer.
func (d *door) guard(w http.ResponseWriter, r *http.Request) bool {
	header := w.Header()
	header.Set("Content-Security-Policy", contentSecurityPolicy)
	header.Set("X-Frame-Options", "DENY")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	if !d.knowsHost(r) { // The reply is plain, since the stylesheet would be refused too.
		http.Error(w, "The console does not answer to this host name. Use the gateway's IP address, "+
			"or add the origin http://"+r.Host+" (https:// behind a proxy with TLS) to listen.allowed_origins.", http.StatusMisdirectedRequest)
		return false
	}
	if !fromConsole(r) {
		d.renderError(w, r, nil, fault.New(fault.Forbidden, "this request came from another site, so nothing was done"))
		return false
	}
	return true
}

// knowsHost reports whether the host that r names cannot be a stranger's, pointed here by DNS rebinding.
// With TLS, the browser has checked the name against the certificate.
func (d *door) knowsHost(r *http.Request) bool {
	host := hostName(r.Host)
	if _, err := netip.ParseAddr(host); err == nil || host == "localhost" || r.TLS != nil {
		return true
	}
	return slices.ContainsFunc(d.options.Addresses, func(address string) bool {
		if _, rest, isURL := strings.Cut(address, "://"); isURL {
			address, _, _ = strings.Cut(rest, "/")
		}
		return host != "" && hostName(address) == host
	})
}

func hostName(hostAndPort string) string {
	return strings.ToLower(strings.TrimSuffix((&url.URL{Host: hostAndPort}).Hostname(), "."))
}

// fromConsole reports whether r comes from a page of this origin, or from no page. Any other, even one
// on another port of this host, may only link here.
func fromConsole(r *http.Request) bool {
	if !onlyReads(r) {
		return new(http.CrossOriginProtection).Check(r) == nil
	}
	switch r.Header.Get("Sec-Fetch-Site") {
	case "", "none", "same-origin":
		return true
	}
	return r.Header.Get("Sec-Fetch-Dest") == "document"
}
