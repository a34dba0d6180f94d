package ssh

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

// The system's ssh runs the same cases, which shows that they are OpenSSH's results.
func TestKnownHostsIgnoreLetterCase(t *testing.T) {
	eachClient(t, func(t *testing.T, server *rig.SSHD, config Config, system bool) {
		own, other := readFile(t, server.HostKeyFile+".pub"), readFile(t, rig.NewKey(t)+".pub")
		upper := fmt.Sprintf("[LOCALHOST]:%d ", server.Port)
		lower := strings.ToLower(upper)
		hashed := writeFile(t, upper+other)
		keygen(t, "-H", "-f", hashed)
		config.Host, config.ConfigFile = server.User.Name+"@box", writeFile(t, "HostName LocalHost\nAddressFamily inet\n")
		for _, c := range []struct{ known, refusal string }{
			{upper + own, ""},
			{upper + other, "has changed"},
			{lower + other, "has changed"},
			{"# pinned\r\nelse,[Local*]:* " + other, "has changed"},
			{readFile(t, hashed), "has changed"},
			{lower + own + "@revoked " + upper + own, "revoked"},
		} {
			config.KnownHostsFile = writeFile(t, c.known)
			if c.refusal == "" {
				wantLogin(t, config, system)
			} else {
				wantRefusal(t, config, c.refusal)
			}
			if got := readFile(t, config.KnownHostsFile); got != c.known {
				t.Errorf("known_hosts went from %q to %q", c.known, got)
			}
		}
		if !system {
			config.KnownHostsFile = writeFile(t, "\ufeff"+upper+other)
			wantRefusal(t, config, config.KnownHostsFile+":1")
		}
	})
}
