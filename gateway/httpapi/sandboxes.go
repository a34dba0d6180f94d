package httpapi

import (
	"encoding/json"
	"net/http"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/web"
)

const maxSandboxBody = 256 << 10

func listSandboxes(w http.ResponseWriter, _ *http.Request, caller *gateway.Caller) error {
	return web.WriteJSON(w, http.StatusOK, struct {
		Sandboxes []gateway.Status `json:"sandboxes"`
	}{orEmpty(caller.Sandboxes())})
}

func listTemplates(w http.ResponseWriter, _ *http.Request, caller *gateway.Caller) error {
	return web.WriteJSON(w, http.StatusOK, struct {
		Templates []gateway.Template `json:"templates"`
	}{orEmpty(caller.Templates())})
}

// addSandbox registers a sandbox if the body names a backend, and else creates one.
func addSandbox(w http.ResponseWriter, r *http.Request, caller *gateway.Caller) error {
	body, err := readBody(w, r, maxSandboxBody, "send only the sandbox's settings")
	if err != nil {
		return err
	}
	var kind struct{ Template, Docker, Kubernetes, SSH, Local json.RawMessage }
	_ = json.Unmarshal(body, &kind) // Create or Register reports a bad body.
	if isSet(kind.Template) || !isSet(kind.Docker) && !isSet(kind.Kubernetes) && !isSet(kind.SSH) && !isSet(kind.Local) {
		return createSandbox(w, r, caller, body)
	}
	status, err := caller.RegisterContext(r.Context(), body)
	if err != nil {
		return err
	}
	return web.WriteJSON(w, http.StatusCreated, status)
}

func isSet(field json.RawMessage) bool { return field != nil && string(field) != "null" }

// A creationLine is one line of a streamed reply to a create: progress, or the final result.
type creationLine struct {
	Type    string          `json:"type"`
	Message string          `json:"message,omitempty"`
	Sandbox *gateway.Status `json:"sandbox,omitempty"`
	Error   string          `json:"error,omitempty"`
	Code    fault.Code      `json:"code,omitempty"`
}

func createSandbox(w http.ResponseWriter, r *http.Request, caller *gateway.Caller, body []byte) error {
	var request gateway.Creation
	if err := decodeStrictly(body, &request); err != nil {
		return fault.New(fault.BadInput, `the body must be JSON such as {"name":"task-1","template":"go","env":{"CI":"1"}}, since the template sets all else: %v`, err)
	}
	reply, streamed := &ndjsonWriter{w: w}, acceptsNDJSON(r)
	status, err := caller.CreateWith(r.Context(), request, func(message string) {
		if streamed {
			_ = reply.write(creationLine{Type: "progress", Message: message}) // A disconnect cancels the request.
		}
	})
	switch {
	case err != nil && reply.closeIfUnused():
		return err
	case err != nil:
		failure := faultOf(r.Context(), err)
		_ = reply.write(creationLine{Type: "result", Error: failure.Message, Code: failure.Code})
	case streamed:
		_ = reply.write(creationLine{Type: "result", Sandbox: &status})
	default:
		return web.WriteJSON(w, http.StatusCreated, status)
	}
	return nil
}

func getSandbox(w http.ResponseWriter, _ *http.Request, sandbox *gateway.Access) error {
	return web.WriteJSON(w, http.StatusOK, sandbox.Status())
}

func stopSandbox(w http.ResponseWriter, r *http.Request, sandbox *gateway.Access) error {
	if err := sandbox.Stop(r.Context()); err != nil {
		return err
	}
	return getSandbox(w, r, sandbox)
}

func startSandbox(w http.ResponseWriter, r *http.Request, sandbox *gateway.Access) error {
	if err := sandbox.Start(r.Context()); err != nil {
		return err
	}
	return getSandbox(w, r, sandbox)
}

func removeSandbox(w http.ResponseWriter, r *http.Request, sandbox *gateway.Access) error {
	return noContent(w, sandbox.Remove(r.Context()))
}
