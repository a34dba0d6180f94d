package httpapi

import (
	"net/http"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/web"
)

type branchList struct {
	Branches []gateway.Branch `json:"branches"`
}

func listBranches(w http.ResponseWriter, _ *http.Request, sandbox *gateway.Access) error {
	return web.WriteJSON(w, http.StatusOK, branchList{sandbox.Branches()})
}

func grantBranch(w http.ResponseWriter, r *http.Request, sandbox *gateway.Access) error {
	name, err := branchInQuery(r)
	if err != nil {
		return err
	}
	granted, err := sandbox.GrantBranch(r.Context(), name)
	if err != nil {
		return err
	}
	return web.WriteJSON(w, http.StatusOK, granted)
}

func revokeBranch(w http.ResponseWriter, r *http.Request, sandbox *gateway.Access) error {
	name, err := branchInQuery(r)
	if err != nil {
		return err
	}
	return noContent(w, sandbox.RevokeBranch(r.Context(), name))
}

func branchInQuery(r *http.Request) (gateway.BranchName, error) {
	const maxLength = 1024
	query := r.URL.Query()
	b := gateway.BranchName{Forge: query.Get("forge"), Repository: query.Get("repository"), Name: query.Get("name")}
	switch {
	case b.Repository == "" || b.Name == "":
		return b, fault.New(fault.BadInput, "name the repository and the branch, as in ?repository=acme/app&name=my-topic")
	case max(len(b.Repository), len(b.Name)) > maxLength:
		return b, fault.New(fault.BadInput, "the name of a repository or a branch is at most %d bytes", maxLength)
	}
	return b, nil
}
