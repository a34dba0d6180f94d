// Package httpapi is the HTTP front door. It turns requests into calls of the
// gateway and decides nothing.
package httpapi

import (
	"context"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/web"
)

// Options configures the door.
type Options struct {
	// AllowedOrigins are the web origins whose pages may call the door. With
	// none, every request that has an Origin header is refused.
	AllowedOrigins []string
	// MCP answers an authenticated POST to /mcp or /mcp/{sandbox}, whose body
	// has already been read. If it is nil, those routes are not found.
	MCP func(w http.ResponseWriter, r *http.Request, caller *gateway.Caller, sandbox *gateway.Access, body []byte)
	// Reload answers POST /v1/reload, by way of [gateway.Caller.Reload]. If it is nil, that route is not found.
	Reload func(context.Context, *gateway.Caller) (gateway.ReloadReport, error)
}

type door struct {
	gateway *gateway.Gateway
	options Options
	mux     *http.ServeMux
}

// A route's handler returns an error only if it has written nothing.
type route struct {
	method, path string
	handle       handler
}

type (
	handler        func(http.ResponseWriter, *http.Request) error
	sandboxHandler func(http.ResponseWriter, *http.Request, *gateway.Access) error
)

func (d *door) routes() []route {
	return []route{
		{http.MethodGet, "/healthz", healthy},
		{http.MethodGet, "/readyz", d.ready},
		{http.MethodGet, "/openapi.json", serveOpenAPI()},
		{http.MethodGet, "/v1/doctor", d.withCaller(gateway.DoorHTTP, doctor)},
		{http.MethodPost, "/v1/reload", d.withCaller(gateway.DoorHTTP, d.reload)},
		{http.MethodPost, "/v1/console/links", d.withUrgentCaller(newSignInLink)},
		{http.MethodGet, "/metrics", d.serveMetrics},
		{http.MethodGet, "/v1/templates", d.withCaller(gateway.DoorHTTP, listTemplates)},
		{http.MethodGet, "/v1/sandboxes", d.withCaller(gateway.DoorHTTP, listSandboxes)},
		{http.MethodPost, "/v1/sandboxes", d.withCaller(gateway.DoorHTTP, addSandbox)},
		{http.MethodGet, "/v1/sandboxes/{sandbox}", d.withSandbox(getSandbox)},
		{http.MethodDelete, "/v1/sandboxes/{sandbox}", d.withSandbox(removeSandbox)},
		{http.MethodPost, "/v1/sandboxes/{sandbox}/stop", d.withSandbox(stopSandbox)},
		{http.MethodPost, "/v1/sandboxes/{sandbox}/start", d.withSandbox(startSandbox)},
		{http.MethodPost, "/v1/sandboxes/{sandbox}/{tool}", d.withSandbox(d.callTool)},
		{http.MethodGet, "/v1/sandboxes/{sandbox}/files", d.withSandbox(withPath(getFile))},
		{http.MethodPut, "/v1/sandboxes/{sandbox}/files", d.withSandbox(withPath(putFile))},
		{http.MethodDelete, "/v1/sandboxes/{sandbox}/files", d.withSandbox(withPath(deleteFile))},
		{http.MethodPost, "/v1/sandboxes/{sandbox}/forward", d.withSandbox(forwardPort)},
		{http.MethodGet, "/v1/sandboxes/{sandbox}/branches", d.withSandbox(listBranches)},
		{http.MethodPut, "/v1/sandboxes/{sandbox}/branches", d.withSandbox(grantBranch)},
		{http.MethodDelete, "/v1/sandboxes/{sandbox}/branches", d.withSandbox(revokeBranch)},
		{http.MethodGet, "/v1/sandboxes/{sandbox}/checkpoints", d.withSandbox(listCheckpoints)},
		{http.MethodPost, "/v1/sandboxes/{sandbox}/checkpoints", d.withSandbox(takeCheckpoint)},
		{http.MethodGet, "/v1/sandboxes/{sandbox}/checkpoints/{id}/diff", d.withSandbox(diffCheckpoint)},
		{http.MethodPost, "/v1/sandboxes/{sandbox}/checkpoints/{id}/restore", d.withSandbox(restoreCheckpoint)},
		{http.MethodGet, "/v1/sandboxes/{sandbox}/jobs", d.withUrgentCaller(sandboxHandler(listJobs).forCaller)},
		{http.MethodGet, "/v1/sandboxes/{sandbox}/overview", d.withUrgentCaller(sandboxHandler(getOverview).forCaller)},
		{http.MethodGet, "/v1/sandboxes/{sandbox}/pulls", d.withUrgentCaller(sandboxHandler(listPullRequests).forCaller)},
		{http.MethodGet, "/v1/sandboxes/{sandbox}/jobs/{job}", d.withUrgentCaller(sandboxHandler(tailJob).forCaller)},
		{http.MethodPost, "/v1/sandboxes/{sandbox}/jobs/{job}/stop", d.withUrgentCaller(sandboxHandler(stopJob).forCaller)},
		{http.MethodGet, "/v1/sandboxes/{sandbox}/lock", d.withSandboxForLock(getLock)},
		{http.MethodPut, "/v1/sandboxes/{sandbox}/lock", d.withSandboxForLock(putLock)},
		{http.MethodGet, "/v1/approvals", d.withUrgentCaller(listApprovals)},
		{http.MethodGet, "/v1/approvals/{id}", d.withUrgentCaller(getApproval)},
		{http.MethodPost, "/v1/approvals/{id}", d.withUrgentCaller(answerApproval)},
		{http.MethodPost, "/v1/sandboxes/{sandbox}/check", d.withSandbox(tryCommand)},
		{http.MethodGet, "/v1/events", d.withUrgentCaller(d.streamEvents)},
		{http.MethodGet, "/v1/record", d.withUrgentCaller(searchRecord)},
		{http.MethodGet, "/v1/record/{line}", d.withUrgentCaller(getRecordDetail)},
		{http.MethodGet, "/v1/record/verification", d.withUrgentCaller(verifyRecord)},
		{http.MethodPost, "/v1/record/verification", d.withUrgentCaller(verifyRecord)},
		{http.MethodPost, "/mcp", d.withCaller(gateway.DoorMCP, d.serveMCP)},
		{http.MethodPost, "/mcp/{sandbox}", d.withCaller(gateway.DoorMCP, d.serveMCP)},
	}
}

// New returns the handler of every HTTP route of g.
func New(g *gateway.Gateway, options Options) http.Handler {
	d := &door{gateway: g, options: options, mux: http.NewServeMux()}
	// Methods are matched here because the mux would refuse one in plain text.
	byPath := map[string][]route{}
	for _, r := range d.routes() {
		byPath[r.path] = append(byPath[r.path], r)
	}
	for pattern, routes := range byPath {
		d.mux.Handle(pattern, byMethod(routes))
	}
	d.mux.Handle("/", handler(noRoute))
	return d
}

func (d *door) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if sendsNDJSON(r) {
		allowEarlyReply(w)
	}
	if !d.handleCORS(w, r) {
		return
	}
	// The mux would redirect a path such as /a/../b, to a route that the caller did not name.
	if p := r.URL.Path; !path.IsAbs(p) || path.Clean(p) != p {
		handler(noRoute).ServeHTTP(w, r)
		return
	}
	d.mux.ServeHTTP(w, r)
}

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := h(w, r); err != nil {
		writeError(w, faultOf(r.Context(), err))
	}
}

func byMethod(routes []route) handler {
	var methods []string
	for _, r := range routes {
		methods = append(methods, r.method)
	}
	allowed := strings.Join(methods, ", ")
	return func(w http.ResponseWriter, r *http.Request) error {
		if i := slices.Index(methods, r.Method); i >= 0 {
			return routes[i].handle(w, r)
		}
		w.Header().Set("Allow", allowed)
		return fault.New(methodNotAllowed, "%s does not take %s: use %s", r.URL.Path, r.Method, allowed)
	}
}

func noRoute(_ http.ResponseWriter, r *http.Request) error {
	return fault.New(fault.NotFound, "no route %s: tools are at POST /v1/sandboxes/{sandbox}/{tool}, and MCP is at /mcp", r.URL.Path)
}

func healthy(w http.ResponseWriter, _ *http.Request) error {
	return web.WriteJSON(w, http.StatusOK, struct {
		Status string `json:"status"`
	}{"ok"})
}

// ready fails only while the gateway drains. A sandbox that is down does not count.
func (d *door) ready(w http.ResponseWriter, r *http.Request) error {
	if err := d.gateway.Ready(); err != nil {
		return err
	}
	return healthy(w, r)
}

func (d *door) authenticate(r *http.Request, via gateway.Door) (*gateway.Caller, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		token = ""
	}
	return d.gateway.ByToken(strings.TrimSpace(token), via)
}

func (d *door) serveMCP(w http.ResponseWriter, r *http.Request, caller *gateway.Caller) error {
	if d.options.MCP == nil {
		return fault.New(fault.NotFound, "this gateway does not serve MCP")
	}
	sandbox, err := caller.Sandbox(r.PathValue("sandbox"))
	if err != nil {
		return err
	}
	body, err := d.readToolBody(w, r)
	if err != nil {
		return err
	}
	d.options.MCP(w, r, caller, sandbox, body)
	return nil
}
