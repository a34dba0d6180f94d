package httpapi

import (
	"net/http"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/web"
)

const maxAnswerBody = 64 << 10

type approvalList struct {
	Approvals []gateway.Approval `json:"approvals"`
}

func listApprovals(w http.ResponseWriter, r *http.Request, caller *gateway.Caller) error {
	list, err := caller.Approvals(r.Context(), gateway.ApprovalState(r.URL.Query().Get("state")))
	if err != nil {
		return err
	}
	return web.WriteJSON(w, http.StatusOK, approvalList{orEmpty(list)})
}

func getApproval(w http.ResponseWriter, r *http.Request, caller *gateway.Caller) error {
	approval, err := caller.Approval(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	return web.WriteJSON(w, http.StatusOK, approval)
}

func answerApproval(w http.ResponseWriter, r *http.Request, caller *gateway.Caller) error {
	body, err := readBody(w, r, maxAnswerBody, "shorten the reason")
	if err != nil {
		return err
	}
	var answer gateway.Answer
	if err := decodeStrictly(body, &answer); err != nil {
		return fault.New(fault.BadInput, `the body must be JSON such as {"decision":"deny","reason":"run the tests first"}: %v`, err)
	}
	approval, err := caller.Answer(r.Context(), r.PathValue("id"), answer)
	if err != nil {
		return err
	}
	return web.WriteJSON(w, http.StatusOK, approval)
}
