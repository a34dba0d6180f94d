package console

import (
	"net/http"

	"github.com/sandgate/sandgate/gateway"
)

func (d *door) approvalRoutes() []route {
	return []route{{"GET /ui/{$}", d.needsYou}}
}

func (d *door) needsYou(w http.ResponseWriter, r *http.Request, caller *gateway.Caller) error {
	pending, err := caller.Approvals(r.Context(), gateway.ApprovalPending)
	if err != nil {
		return err
	}
	return d.render(w, r, caller, page{Template: "needs-you", Title: "Needs you", Section: sectionNeedsYou, Data: pending})
}
