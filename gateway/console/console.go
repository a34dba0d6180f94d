// Package console is the front door for a person with a browser. It turns pages
// and forms into calls of the gateway and decides nothing.
//
// A page is a handler, a row in routes, and a file in templates that defines
// "main". The files in templates/parts are shared by every page.
// static/console.js says how a part of a page is marked to stay up to date.
package console

import (
	"errors"
	"html/template"
	"net/http"
	"slices"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/fault"
)

// maxFormBytes bounds the body of a form.
const maxFormBytes = 1 << 20

// Options configures the door.
type Options struct {
	// Stopping is closed when the server begins to stop. That ends the event streams, which never end by themselves.
	Stopping <-chan struct{}
	// Addresses, each a URL or a host and port, give the host names to which the console answers
	// without TLS. It always answers to localhost and to IP addresses.
	Addresses []string
}

type door struct {
	gateway   *gateway.Gateway
	options   Options
	mux       *http.ServeMux
	templates map[string]*template.Template
	changes   changes
	notices   notices
}

// A handler serves an operator who has signed in. It returns an error only if it has written nothing.
type handler func(http.ResponseWriter, *http.Request, *gateway.Caller) error

// A route's pattern is that of an [http.ServeMux].
type route struct {
	pattern string
	handle  handler
}

func (d *door) routes() []route {
	return slices.Concat(
		d.approvalRoutes(),
		d.sandboxRoutes(),
		d.liveRoutes(),
		d.recordRoutes(),
		d.tryRoutes(),
	)
}

// New returns the handler of /ui and of every path below it.
func New(g *gateway.Gateway, options Options) http.Handler {
	d := &door{gateway: g, options: options, mux: http.NewServeMux(), templates: parseTemplates()}
	for _, r := range d.routes() {
		d.mux.Handle(r.pattern, d.signedIn(r.handle))
	}
	d.addSignInRoutes()
	d.mux.HandleFunc("GET /ui/static/{file}", serveStatic)
	d.mux.Handle("/ui/", d.signedIn(noPage))
	return d
}

func (d *door) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if d.guard(w, r) {
		d.mux.ServeHTTP(w, r)
	}
}

// withForm reads the request's form, if it has one, before next runs.
func withForm(next handler) handler {
	return func(w http.ResponseWriter, r *http.Request, caller *gateway.Caller) error {
		r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
		err := r.ParseForm()
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			return fault.New(fault.TooLarge, "the form is over %d bytes: go back and shorten it", maxFormBytes)
		} else if err != nil {
			return fault.New(fault.BadInput, "the form or the address cannot be read: %v", err)
		}
		return next(w, r, caller)
	}
}

func noPage(_ http.ResponseWriter, r *http.Request, _ *gateway.Caller) error {
	return fault.New(fault.NotFound, "the console has no page at %.200s", r.URL.Path)
}
