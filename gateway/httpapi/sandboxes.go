package httpapi

import (
	"encoding/json"
	"net/http"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/fault"
)

const maxSandboxBody = 256 << 10

func listSandboxes(w http.ResponseWriter, _ *http.Request, caller *gateway.Caller) error {
	return writeJSON(w, http.StatusOK, struct {
		Sandboxes []gateway.Status `json:"sandboxes"`
	}{orEmpty(caller.Sandboxes())})
}

// addSandbox registers a sandbox if the body names a backend, and else creates one.
func addSandbox(w http.ResponseWriter, r *http.Request, caller *gateway.Caller) error {
	body, err := readBody(w, r, maxSandboxBody, "send only the sandbox's settings")
	if err != nil {
		return err
	}
	var kind struct{ Template, Docker, SSH, Local json.RawMessage }
	_ = json.Unmarshal(body, &kind) // The strict reading below reports what is wrong.
	if given(kind.Template) || !given(kind.Docker) && !given(kind.SSH) && !given(kind.Local) {
		return createSandbox(w, r, caller, body)
	}
	status, err := caller.Register(body)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusCreated, status)
}

func given(field json.RawMessage) bool { return field != nil && string(field) != "null" }

// A creationLine is progress, or the result that ends the reply.
type creationLine struct {
	Type    string          `json:"type"`
	Message string          `json:"message,omitempty"`
	Sandbox *gateway.Status `json:"sandbox,omitempty"`
	Error   string          `json:"error,omitempty"`
	Code    fault.Code      `json:"code,omitempty"`
}

func createSandbox(w http.ResponseWriter, r *http.Request, caller *gateway.Caller, body []byte) error {
	var asked struct {
		Name     string `json:"name"`
		Template string `json:"template"`
	}
	if err := decodeStrictly(body, &asked); err != nil {
		return fault.New(fault.BadInput, `the body must be JSON such as {"name":"task-1","template":"go"}, since the template sets all else: %v`, err)
	}
	reply, streamed := &lineReply{w: w}, acceptsNDJSON(r)
	status, err := caller.Create(r.Context(), asked.Name, asked.Template, func(message string) {
		if streamed && reply.write(creationLine{Type: "progress", Message: message}) == nil {
			_ = http.NewResponseController(w).Flush() // A caller that has left ends the request.
		}
	})
	switch {
	case err != nil && reply.encoder == nil:
		return err
	case err != nil:
		failure := explain(r.Context(), err)
		_ = reply.write(creationLine{Type: "result", Error: failure.Message, Code: failure.Code})
	case streamed:
		_ = reply.write(creationLine{Type: "result", Sandbox: &status})
	default:
		return writeJSON(w, http.StatusCreated, status)
	}
	return nil
}

func getSandbox(w http.ResponseWriter, _ *http.Request, sandbox *gateway.Access) error {
	return writeJSON(w, http.StatusOK, sandbox.Status())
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
	if err := sandbox.Remove(r.Context()); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
