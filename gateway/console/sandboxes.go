package console

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/sandgate/sandgate/gateway"
)

const (
	sandboxesPath    = "/ui/sandboxes"
	sandboxesPerPage = 24
	// Some changes come with no event. A page is read again after this many seconds if one is expected, or else if none is.
	soonSeconds, seldomSeconds = 2, 30
)

func (d *door) sandboxRoutes() []route {
	return []route{
		{"GET /ui/sandboxes", d.listSandboxes},
		{"POST /ui/sandboxes", d.createSandbox},
		{"GET /ui/sandboxes/{name}", withSandbox(d.showSandbox)},
		{"POST /ui/sandboxes/{name}/lock", withSandbox(d.setLock)},
		{"POST /ui/sandboxes/{name}/stop", withSandbox(d.stopSandbox)},
		{"POST /ui/sandboxes/{name}/remove", withSandbox(d.removeSandbox)},
		{"GET /ui/sandboxes/{name}/jobs/{job}", withSandbox(d.showJob)},
		{"POST /ui/sandboxes/{name}/jobs/{job}/stop", withSandbox(d.stopJob)},
		{"POST /ui/sandboxes/{name}/checkpoints", withSandbox(d.takeCheckpoint)},
		{"POST /ui/sandboxes/{name}/checkpoints/{id}/changes", withSandbox(d.showChanges)},
		{"POST /ui/sandboxes/{name}/checkpoints/{id}/restore", withSandbox(d.restoreCheckpoint)},
	}
}

func sandboxPath(name string) string { return sandboxesPath + "/" + url.PathEscape(name) }

// A sandboxView is what both the list and a sandbox's own page show of it.
type sandboxView struct {
	gateway.Status
	Path string
	// Back is where its forms lead once they have worked.
	Back                    string
	Protections, Weaknesses []gateway.Check
	Chart                   chart
	Calls                   []gateway.RecentCall
	// Unsettled is set if it will soon change with no event.
	Unsettled bool
}

func newSandboxView(o gateway.Overview, back string) sandboxView {
	v := sandboxView{
		Status: o.Sandbox, Path: sandboxPath(o.Sandbox.Name), Back: back, Chart: newChart(o.Periods), Calls: o.Calls,
		Unsettled: o.Stale || o.Sandbox.State == "connecting",
	}
	for _, check := range o.Checks {
		switch check.Outcome {
		case gateway.CheckOK:
			check.Name = cmp.Or(protectionNames[check.Name], check.Name)
			v.Protections = append(v.Protections, check)
		case gateway.CheckWarning, gateway.CheckFailed:
			check.Name = cmp.Or(protectionNames[check.Name], strings.ReplaceAll(check.Name, "_", " "))
			v.Weaknesses = append(v.Weaknesses, check)
		case gateway.CheckSkipped:
		}
	}
	return v
}

var protectionNames = map[string]string{
	"policy": "Policy", "spawn_check": "Spawn check", "write_confinement": "Confined writes", "isolation": "Isolation", "credentials": "No credentials",
}

// A sandboxList is one page of the sandboxes whose names hold Query.
type sandboxList struct {
	Sandboxes      []sandboxView
	Templates      []gateway.Template
	Query          string
	Searchable     bool
	Previous, Next string
	Every          int
}

func (d *door) listSandboxes(w http.ResponseWriter, r *http.Request, caller *gateway.Caller) error {
	all := caller.Sandboxes()
	list := sandboxList{Templates: caller.Templates(), Query: strings.TrimSpace(r.Form.Get("q")), Every: seldomSeconds}
	list.Searchable = list.Query != "" || len(all) > sandboxesPerPage/2
	all = slices.DeleteFunc(all, func(s gateway.Status) bool {
		return !strings.Contains(strings.ToLower(s.Name), strings.ToLower(list.Query))
	})
	pages := max(1, (len(all)+sandboxesPerPage-1)/sandboxesPerPage)
	number, _ := strconv.Atoi(r.Form.Get("page")) // Anything else is the first.
	number = min(max(number, 1), pages)
	if number > 1 {
		list.Previous = list.address(number - 1)
	}
	if number < pages {
		list.Next = list.address(number + 1)
	}
	for _, status := range all[(number-1)*sandboxesPerPage : min(number*sandboxesPerPage, len(all))] {
		sandbox, err := caller.Sandbox(status.Name)
		if err != nil {
			continue // It has just been removed.
		}
		overview, err := sandbox.Overview(r.Context())
		if err != nil {
			return err
		}
		view := newSandboxView(overview, list.address(number))
		if list.Sandboxes = append(list.Sandboxes, view); view.Unsettled {
			list.Every = soonSeconds
		}
	}
	return d.render(w, r, caller, page{Template: "sandboxes", Title: "Sandboxes", Section: sectionSandboxes, Watch: watchAll, Data: list})
}

func (l sandboxList) address(number int) string {
	if number == 1 && l.Query == "" {
		return sandboxesPath
	}
	return sandboxesPath + "?" + url.Values{"q": {l.Query}, "page": {strconv.Itoa(number)}}.Encode()
}

func (d *door) createSandbox(w http.ResponseWriter, r *http.Request, caller *gateway.Caller) error {
	created, err := caller.Create(r.Context(), strings.TrimSpace(r.PostForm.Get("name")), r.PostForm.Get("template"), func(string) {})
	if err != nil {
		return err
	}
	return d.done(w, r, sandboxPath(created.Name), "Created "+created.Name+".")
}
