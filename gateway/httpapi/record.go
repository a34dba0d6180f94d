package httpapi

import (
	"net/http"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/web"
)

const maxTrialBody = 512 << 10

func searchRecord(w http.ResponseWriter, r *http.Request, caller *gateway.Caller) error {
	page, err := caller.SearchRecord(r.Context(), gateway.RecordQueryFrom(r.URL.Query().Get))
	if err != nil {
		return err
	}
	return web.WriteJSON(w, http.StatusOK, page)
}

func getRecordDetail(w http.ResponseWriter, r *http.Request, caller *gateway.Caller) error {
	detail, err := caller.RecordDetail(r.Context(), r.PathValue("line"))
	if err != nil {
		return err
	}
	return web.WriteJSON(w, http.StatusOK, detail)
}

func verifyRecord(w http.ResponseWriter, r *http.Request, caller *gateway.Caller) error {
	verify := caller.Verification
	if r.Method == http.MethodPost {
		verify = caller.VerifyRecord
	}
	verification, err := verify(r.Context())
	if err != nil {
		return err
	}
	return web.WriteJSON(w, http.StatusOK, verification)
}

func tryCommand(w http.ResponseWriter, r *http.Request, sandbox *gateway.Access) error {
	body, err := readBody(w, r, maxTrialBody, "shorten the command")
	if err != nil {
		return err
	}
	var trial gateway.Trial
	if err := decodeStrictly(body, &trial); err != nil {
		return fault.New(fault.BadInput, `the body must be JSON such as {"command":"git push"}: %v`, err)
	}
	judgment, err := sandbox.Try(r.Context(), trial)
	if err != nil {
		return err
	}
	return web.WriteJSON(w, http.StatusOK, judgment)
}
