package console

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/fault"
)

//go:embed templates
var templateFiles embed.FS

// The sections of the navigation.
const (
	sectionNeedsYou  = "needs-you"
	sectionSandboxes = "sandboxes"
	sectionRecord    = "record"
	sectionTry       = "try"
)

// watchAll is the Watch of a page that shows every sandbox.
const watchAll = "*"

// A page is what a handler gives to render.
type page struct {
	// Template names a file in templates, without its extension. Its "main" is given Data.
	Template string
	Data     any
	// Title is that of the tab, and Section is the link of the navigation that is marked.
	Title, Section string
	// Watch is the sandbox whose events bring the page's live parts up to date, or watchAll. An approval always does.
	Watch string
	// Status is that of the reply. Zero means 200.
	Status int
}

// A frame is the data of the layout.
type frame struct {
	page
	// Operator is empty for a visitor who has not signed in, and who gets no navigation.
	Operator string
	Pending  int
	Notice   string
}

func parseTemplates() map[string]*template.Template {
	shared := template.Must(template.New("").Funcs(templateFuncs()).ParseFS(templateFiles, "templates/parts/*.html"))
	files, _ := fs.Glob(templateFiles, "templates/*.html") // The pattern is well formed.
	pages := map[string]*template.Template{}
	for _, file := range files {
		pages[strings.TrimSuffix(path.Base(file), ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(templateFiles, file))
	}
	return pages
}

// render sends p in the layout. The caller is nil for a visitor who has not signed in.
func (d *door) render(w http.ResponseWriter, r *http.Request, caller *gateway.Caller, p page) error {
	f := frame{page: p}
	if r.Header.Get("Sandgate-Live") != "" { // The script has no use for the layout.
		return d.execute(w, p, "main", p.Data)
	}
	if caller != nil {
		f.Operator, f.Pending, f.Notice = caller.Name(), countPending(r.Context(), caller), d.notices.take(r.URL.Query().Get("notice"))
	}
	return d.execute(w, p, "layout", f)
}

// execute sends one template of p's file, with no layout around it.
func (d *door) execute(w http.ResponseWriter, p page, name string, data any) error {
	var body bytes.Buffer
	if err := d.templates[p.Template].ExecuteTemplate(&body, name, data); err != nil {
		return fmt.Errorf("show the page: %w", err)
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(max(p.Status, http.StatusOK))
	_, _ = body.WriteTo(w) // A browser that has left needs no error.
	return nil
}

// A failure is the data of the error page.
type failure struct{ Heading, Message string }

func (d *door) renderError(w http.ResponseWriter, r *http.Request, caller *gateway.Caller, cause error) {
	e := fault.From(cause)
	status, heading := describeFault(e.Code)
	if err := d.render(w, r, caller, page{Template: "error", Title: heading, Status: status, Data: failure{heading, e.Message}}); err != nil {
		http.Error(w, e.Message, status)
	}
}

func describeFault(code fault.Code) (status int, heading string) {
	switch code {
	case fault.BadInput:
		return http.StatusBadRequest, "That cannot be done as asked"
	case fault.Unauthorized:
		return http.StatusUnauthorized, "You are not signed in"
	case fault.Denied, fault.Pending, fault.Forbidden:
		return http.StatusForbidden, "That is not allowed"
	case fault.NotFound:
		return http.StatusNotFound, "Not found"
	case fault.Conflict:
		return http.StatusConflict, "That cannot be done now"
	case fault.TooLarge:
		return http.StatusRequestEntityTooLarge, "That is too large"
	case fault.TooMany:
		return http.StatusTooManyRequests, "A limit has been reached"
	case fault.Unreachable:
		return http.StatusBadGateway, "The sandbox cannot be reached"
	case fault.Unavailable:
		return http.StatusServiceUnavailable, "The gateway is stopping"
	default:
		return http.StatusInternalServerError, "Something went wrong"
	}
}
