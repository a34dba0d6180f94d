package e2e

import (
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

func TestSecretsAreMaskedInResultsOnly(t *testing.T) {
	const own, given, passed = "the-containers-own", "from-the-settings", "from-one-call"
	t.Parallel()
	s := start(t, inContainer(t, rig.Tools, "--env", "OWN="+own), "env: [GIVEN="+given+"]", "secret_env: [OWN, GIVEN, PASSED, UNSET]")

	equal(t, "the output", s.sh(t, `echo "$OWN $GIVEN" | tee notes; printf the-con; sleep 0.1; echo tainers-own`), "*** ***\n***\n")
	r := s.call(t, "sandbox_bash", input{"command": "echo $PASSED >&2", "env": input{"PASSED": passed}}).ok(t)
	contains(t, "the result", string(r.body), `"error":"***\n"`)
	contains(t, "a view", string(s.edit(t, "view", "notes", input{}).ok(t).body), "*** ***")
	lacks(t, "the nearest match", string(s.edit(t, "str_replace", "notes", input{"old_str": "the-containers-owl from"}).body), own)
	lacks(t, "a denial", string(s.bash(t, "git push https://x:$GIVEN@localhost/a main").body), given)
	lacks(t, "the log", s.gateway.log(), given)

	equal(t, "the file", s.get(t, "notes"), own+" "+given+"\n")
	equal(t, "a raw stream", s.gateway.cli(t, "exec", "box", "--", "cat", "notes"), own+" "+given+"\n")
	token := s.gateway.token(t, "operator")
	equal(t, "a right guess at a token", s.sh(t, "echo "+token), token+"\n")
	s.gateway.cli(t, "lock", "box")
	s.gateway.cli(t, "unlock", "box", "--reason", token+" "+own)
	contains(t, "the log", s.gateway.log(), `reason="*** ***"`)
}
