package e2e

import (
	"net/http"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

func TestSecretsAreMaskedInResultsOnly(t *testing.T) {
	const own, given, passed = "the-containers-own", "from-the-settings", "from-one-call"
	t.Parallel()
	s := start(t, inContainer(t, rig.Tools, "--env", "OWN="+own), "env: [GIVEN="+given+"]", "secret_env: [OWN, GIVEN, PASSED, UNSET]")

	// The second half of a secret is written only once the runner has taken the first from the pipe.
	const inHalves = `printf the-con; while read -t 0 </proc/$$/fd/1; do :; done; echo tainers-own`
	equal(t, "the output", s.sh(t, `echo "$OWN $GIVEN" | tee notes; `+inHalves), "*** ***\n***\n")
	r := s.call(t, "sandbox_bash", input{"command": "echo $PASSED >&2", "env": input{"PASSED": passed}}).ok(t)
	contains(t, "the result", string(r.body), `"error":"***\n"`)
	contains(t, "a view", string(s.edit(t, "view", "notes", input{}).ok(t).body), "*** ***")
	nearest := s.edit(t, "str_replace", "notes", input{"old_str": "the-containers-owl from"})
	nearest.refused(t, http.StatusBadRequest, "nearest match", "*** ***")
	lacks(t, "the nearest match", nearest.Error, own)
	denial := s.bash(t, "git push origin "+given)
	denial.refused(t, http.StatusForbidden, "git push origin ***")
	lacks(t, "a denial", string(denial.body), given)

	equal(t, "the file", s.get(t, "notes"), own+" "+given+"\n")
	equal(t, "a raw stream", s.gateway.cli(t, "exec", "box", "--", "cat", "notes"), own+" "+given+"\n")
	token := s.gateway.token(t, "operator")
	equal(t, "a right guess at a token", s.sh(t, "echo "+token), token+"\n")
	s.gateway.cli(t, "lock", "box")
	s.gateway.cli(t, "unlock", "box", "--reason", token+" "+own+" "+given)
	contains(t, "the log", s.gateway.log(), `reason="*** *** ***"`)
	lacks(t, "the log", s.gateway.log(), given)
}
