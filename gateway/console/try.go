package console

import (
	"net/http"
	"strings"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/fault"
)

func (d *door) tryRoutes() []route {
	return []route{{"GET /ui/try", d.tryCommand}, {"POST /ui/try", d.tryCommand}}
}

type tryPage struct {
	Sandboxes []gateway.Status
	Sandbox   string
	Trial     gateway.Trial
	// Once the form has been sent, one of these is set.
	Judgment *gateway.Judgment
	Problem  string
}

// tryCommand judges only on a POST, since that may start a sandbox and is recorded.
func (d *door) tryCommand(w http.ResponseWriter, r *http.Request, caller *gateway.Caller) error {
	data := &tryPage{Sandboxes: caller.Sandboxes(), Sandbox: r.Form.Get("sandbox"), Trial: gateway.Trial{
		Command: strings.ReplaceAll(r.PostForm.Get("command"), "\r\n", "\n"), // A browser ends each line of a form with CRLF.
		Cwd:     strings.TrimSpace(r.PostForm.Get("cwd")), Client: strings.TrimSpace(r.PostForm.Get("client")),
	}}
	p := page{Template: "try", Title: "Try a command", Section: sectionTry, Data: data}
	if r.Method != http.MethodPost {
		return d.render(w, r, caller, p)
	}
	var judgment gateway.Judgment
	sandbox, err := caller.Sandbox(data.Sandbox)
	if err == nil {
		judgment, err = sandbox.Try(r.Context(), data.Trial)
	}
	if err != nil { // The form stays, with what was typed.
		failure := fault.From(err)
		data.Problem = failure.Message
		p.Status, _ = describeFault(failure.Code)
	} else {
		data.Judgment = &judgment
	}
	return d.render(w, r, caller, p)
}
