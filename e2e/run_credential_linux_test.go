package e2e

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

func TestRunWithACredentialOverHTTPS(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Program("curl", "curl"))
	api := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		key := r.Header.Get("X-Api-Key")
		_, _ = fmt.Fprint(w, r.Proto, " ", key == "real-key", " ", key)
	}))
	api.EnableHTTP2, api.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	api.StartTLS()
	defer api.Close()
	s := localSite(t)
	s.flags, s.env = []string{"--credential", "anthropic"}, append(s.env, "ANTHROPIC_BASE_URL="+api.URL, "ANTHROPIC_API_KEY=real-key")
	call := []string{"sh", "-c", `curl -s -d {} "$ANTHROPIC_BASE_URL/v1/messages"`}
	contains(t, "the reply", finish(t, s.run(t, call...)).stdout, "unknown authority", "SSL_CERT_FILE")
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: api.Certificate().Raw})
	s.env = append(s.env, "SSL_CERT_FILE="+writeFile(t, filepath.Join(rig.Dir(t), "ca.pem"), string(authority)))
	equal(t, "the outcome", finish(t, s.run(t, call...)), outcome{stdout: "HTTP/2.0 true ********"})
}
