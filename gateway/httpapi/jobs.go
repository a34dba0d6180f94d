package httpapi

import (
	"net/http"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/web"
)

type jobList struct {
	Jobs []gateway.Job `json:"jobs"`
}

func listJobs(w http.ResponseWriter, r *http.Request, sandbox *gateway.Access) error {
	jobs, err := sandbox.Jobs(r.Context())
	if err != nil {
		return err
	}
	return web.WriteJSON(w, http.StatusOK, jobList{jobs})
}

func stopJob(w http.ResponseWriter, r *http.Request, sandbox *gateway.Access) error {
	job, err := sandbox.StopJob(r.Context(), r.PathValue("job"))
	if err != nil {
		return err
	}
	return web.WriteJSON(w, http.StatusOK, job)
}

func tailJob(w http.ResponseWriter, r *http.Request, sandbox *gateway.Access) error {
	tail, err := sandbox.TailJob(r.Context(), r.PathValue("job"))
	if err != nil {
		return err
	}
	return web.WriteJSON(w, http.StatusOK, tail)
}
