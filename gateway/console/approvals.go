package console

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/gateway"
)

// maxDecided is how many requests that wait no longer are listed.
const maxDecided = 8

func (d *door) approvalRoutes() []route {
	return []route{
		{"GET /ui/{$}", d.needsYou},
		{"GET /ui/approvals/{id}", d.showApproval},
		{"POST /ui/approvals/{id}", d.answerApproval},
	}
}

// An approvalView is a request for approval as the pages show it.
type approvalView struct {
	gateway.Approval
	Pushes []pushView
}

// A pushView is the move of one ref. Old is empty if the push creates the ref, and New if it deletes it.
type pushView struct {
	Repository string
	// Kind is the label of Name, such as "Branch".
	Kind, Name string
	Old, New   string
	// URL is the repository's page, if the forge is known.
	URL string
}

func newApprovalView(a gateway.Approval) approvalView {
	v := approvalView{Approval: a}
	for _, u := range a.Updates {
		p := pushView{Repository: u.Repository, Kind: "Ref", Name: u.Ref, Old: commitOrNone(u.Old), New: commitOrNone(u.New)}
		if name, ok := strings.CutPrefix(u.Ref, "refs/heads/"); ok {
			p.Kind, p.Name = "Branch", name
		} else if name, ok := strings.CutPrefix(u.Ref, "refs/tags/"); ok {
			p.Kind, p.Name = "Tag", name
		}
		if a.Forge != "" {
			p.URL = strings.TrimSuffix(a.Forge, "/") + "/" + strings.ReplaceAll(url.PathEscape(u.Repository), "%2F", "/")
		}
		v.Pushes = append(v.Pushes, p)
	}
	return v
}

// commitOrNone returns "" for the id of all zeros, by which git means no commit.
func commitOrNone(id string) string {
	if strings.Trim(id, "0") == "" {
		return ""
	}
	return id
}

// An approvalList has the pending requests, oldest first, and the latest of the others, newest first.
type approvalList struct {
	Pending []approvalView
	Decided []gateway.Approval
	Every   int
}

func (d *door) needsYou(w http.ResponseWriter, r *http.Request, caller *gateway.Caller) error {
	all, err := caller.Approvals(r.Context(), "")
	if err != nil {
		return err
	}
	list := approvalList{Every: seldomSeconds}
	for _, a := range all {
		if a.State == gateway.ApprovalPending {
			list.Pending = append(list.Pending, newApprovalView(a))
		} else {
			list.Decided = append(list.Decided, a)
		}
	}
	slices.Reverse(list.Decided)
	list.Decided = list.Decided[:min(len(list.Decided), maxDecided)]
	return d.render(w, r, caller, page{Template: "needs-you", Title: "Needs you", Section: sectionNeedsYou, Data: list})
}

func (d *door) showApproval(w http.ResponseWriter, r *http.Request, caller *gateway.Caller) error {
	a, err := caller.Approval(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	return d.render(w, r, caller, page{Template: "approval", Title: "Request " + a.ID, Section: sectionNeedsYou, Data: newApprovalView(a)})
}

func (d *door) answerApproval(w http.ResponseWriter, r *http.Request, caller *gateway.Caller) error {
	answer := gateway.Answer{Decision: r.PostForm.Get("decision"), Reason: strings.TrimSpace(r.PostForm.Get("reason"))}
	a, err := caller.Answer(r.Context(), r.PathValue("id"), answer)
	if err != nil {
		return err
	}
	return d.done(w, r, "/ui/", fmt.Sprintf("You %s request %s in %s.", a.State, a.ID, a.Sandbox))
}
