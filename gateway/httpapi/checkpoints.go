package httpapi

import (
	"bytes"
	"net/http"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/web"
)

const maxCheckpointBody = 16 << 10

type checkpointList struct {
	Checkpoints []gateway.Checkpoint `json:"checkpoints"`
}

type checkpointRequest struct {
	Reason string `json:"reason,omitempty"`
}

func listCheckpoints(w http.ResponseWriter, r *http.Request, sandbox *gateway.Access) error {
	list, err := sandbox.Checkpoints(r.Context())
	if err != nil {
		return err
	}
	return web.WriteJSON(w, http.StatusOK, checkpointList{orEmpty(list)})
}

func takeCheckpoint(w http.ResponseWriter, r *http.Request, sandbox *gateway.Access) error {
	var request checkpointRequest
	if err := decodeIfSent(w, r, &request, `the body must be empty, or JSON such as {"reason":"before the upgrade"}`); err != nil {
		return err
	}
	taken, err := sandbox.TakeCheckpoint(r.Context(), request.Reason)
	if err != nil {
		return err
	}
	return web.WriteJSON(w, http.StatusCreated, taken)
}

func diffCheckpoint(w http.ResponseWriter, r *http.Request, sandbox *gateway.Access) error {
	diff, err := sandbox.DiffCheckpoint(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	return web.WriteJSON(w, http.StatusOK, diff)
}

func restoreCheckpoint(w http.ResponseWriter, r *http.Request, sandbox *gateway.Access) error {
	// A caller that sends an option, such as for a dry run, must not get a whole restore.
	if err := decodeIfSent(w, r, new(struct{}), "a restore takes no body"); err != nil {
		return err
	}
	restored, err := sandbox.RestoreCheckpoint(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	return web.WriteJSON(w, http.StatusOK, restored)
}

// decodeIfSent reads a short JSON body that may be left out. usage says what it should be.
func decodeIfSent[T any](w http.ResponseWriter, r *http.Request, into *T, usage string) error {
	body, err := readBody(w, r, maxCheckpointBody, usage)
	if err != nil || len(bytes.TrimSpace(body)) == 0 {
		return err
	}
	if err := decodeStrictly(body, into); err != nil {
		return fault.New(fault.BadInput, "%s: %v", usage, err)
	}
	return nil
}
