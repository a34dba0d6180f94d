package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

func TestTunnelWorksInEachIsolation(t *testing.T) {
	rig.Need(t, rig.Program("gh", "gh"), rig.Program("curl", "curl"))
	onMachines(t, func(t *testing.T, m *machine) {
		// Under Landlock, this puts gh's socket beyond the longest path that can be dialled.
		m.home += "/" + strings.Repeat("deep", 20)
		f, host := tunnelForge(t), registry(t, true, sayPackage)
		certificate, err := os.ReadFile(f.CAFile)
		noError(t, err)
		m.serve(t, "local: {}", fmt.Sprintf("allow_hosts: [%q]\nforges: [{url: %q, token_file: %q, ca_file: %q, repositories: [acme/app], sandboxes: [box]}]",
			host, f.URL, m.write(t, "token", f.Token), m.write(t, "ca.pem", string(certificate))))
		equal(t, "gh's answer", m.sh(t, "git clone -q "+f.URL+"/acme/app && cd app && "+askAPI), answerOfAPI)
		equal(t, "curl's output", m.sh(t, "curl -sSk https://"+host), "package\n")
	})
}
