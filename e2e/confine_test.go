package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

// cannot checks that each script runs, and fails.
func (s *sandbox) cannot(t *testing.T, scripts ...string) {
	t.Helper()
	for _, script := range scripts {
		s.put(t, "attempt.sh", script)
		equal(t, "the outcome of "+script, s.sh(t, "sh attempt.sh >/dev/null && echo done || echo failed"), "failed\n")
	}
}

func TestWritesAreConfined(t *testing.T) {
	t.Parallel()
	// Each kind comes with a directory that its user could write to.
	for name, place := range map[string]func(*testing.T) (*sandbox, string){
		"docker": func(t *testing.T) (*sandbox, string) { return onDocker(t), "/srv" },
		"ssh": func(t *testing.T) (*sandbox, string) {
			s := onSSH(t)
			return s, s.sshd.User.Home
		},
		"unconfined local": func(t *testing.T) (*sandbox, string) {
			s := onLocal(t)
			s.settings = []string{"local: {unconfined: true}"}
			return s, rig.Dir(t)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, outside := place(t)
			start(t, s).sh(t, "mkdir -p "+outside+" && echo old >"+outside+"/file")
			home := s.sh(t, "echo $HOME")
			start(t, s, "writable: ["+outside+"/listed]")

			s.cannot(t, "echo >"+outside+"/new", "echo >>"+outside+"/file", "true >"+outside+"/file", "rm "+outside+"/file",
				"mkdir "+outside+"/dir", "mv "+outside+"/file .", "ln "+outside+"/file hard", "ln -s "+outside+"/file soft; echo >soft")
			equal(t, "the file outside", s.sh(t, "cat "+outside+"/file"), "old\n")
			s.sh(t, `set -e
				touch /tmp/$$ $TMPDIR/file `+outside+`/listed/file
				rm /tmp/$$
				echo >/dev/null
				mkdir a b; touch a/file; ln a/file b/link; mv a b
				mkdir -p "${XDG_CACHE_HOME:-$HOME/.cache}/tool"
				git init -q; git commit -q --allow-empty -m first`)
			equal(t, "HOME", s.sh(t, "echo $HOME"), home)
			contains(t, "the status", strings.ReplaceAll(s.gateway.cli(t, "status", "--json"), " ", ""), `"write_confinement":true`)
		})
	}
}

func TestWritableCannotBeRedirected(t *testing.T) {
	t.Parallel()
	s, outside := onSSH(t), rig.Dir(t)
	start(t, s, "writable: ["+s.path("cache")+"]")
	s.sh(t, "rmdir cache; ln -s "+outside+" cache")
	s.bash(t, "kill -KILL $PPID; sleep 5")
	s.bash(t, "true").refused(t, http.StatusBadGateway, "writes cannot be confined", "symlink")
}

func TestWritableNeedsLandlock(t *testing.T) {
	t.Parallel()
	profile := writeFile(t, t.TempDir()+"/seccomp.json",
		`{"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"names": ["landlock_create_ruleset"], "action": "SCMP_ACT_ERRNO"}]}`)
	s := start(t, inContainer(t, rig.Busybox, "--security-opt", "seccomp="+profile), "writable: [/tmp/cache]")
	s.bash(t, "true").refused(t, http.StatusBadGateway, "writable is set", "no Landlock")
}
