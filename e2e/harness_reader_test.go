package e2e

import (
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

// with returns the page with a test's own names in place of its examples. The arguments are pairs of old and new.
func (p page) with(t *testing.T, pairs ...string) page {
	t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		if !strings.Contains(p.text, pair[0]) {
			t.Fatalf("%s no longer has %q", p.path, pair[0])
		}
	}
	return page{p.path, strings.NewReplacer(pairs...).Replace(p.text)}
}

// transcript yields each command of a console block, and the output that is shown under it.
func transcript(block string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for _, step := range strings.Split("\n"+block, "\n$ ")[1:] {
			if command, shown, _ := strings.Cut(step, "\n"); !yield(command, shown) {
				return
			}
		}
	}
}

// A reader follows a page of the manual at one terminal.
type reader struct {
	home, dir string
	env       []string
	exports   string // the export commands typed so far
}

// newReader starts in an empty home, with sandgate on the PATH. Gateways take free ports.
func newReader(t *testing.T, env ...string) *reader {
	home := rig.Dir(t)
	return &reader{home: home, dir: home, env: slices.Concat(sandgate(t).Env, []string{
		"HOME=" + home, "XDG_CACHE_HOME=" + filepath.Join(shared.dir, ".cache"),
		"SANDGATE_LISTEN_HTTP=127.0.0.1:0", "SANDGATE_LISTEN_SSH=127.0.0.1:0",
	}, env)}
}

func (r *reader) command(t *testing.T, script string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", "PATH="+shared.dir+":$PATH\n"+r.exports+script)
	cmd.Dir, cmd.Env = r.dir, slices.Clone(r.env)
	return cmd
}

// serve types a block that ends with sandgate serve, and leaves it running. stateDir is relative to the home.
func (r *reader) serve(t *testing.T, block, stateDir string) *gateway {
	t.Helper()
	g := newGateway(t)
	noError(t, os.Symlink(filepath.Join(r.home, stateDir), g.state("")))
	g.adjust = func(cmd *exec.Cmd) {
		shell := r.command(t, strings.Replace(block, "sandgate serve", "exec sandgate serve", 1))
		cmd.Path, cmd.Args, cmd.Dir, cmd.Env = shell.Path, shell.Args, shell.Dir, shell.Env
	}
	g.spawn(t)
	return g
}

const defaultStateDir = ".local/state/sandgate"

// follow types a console block. Each command must print the lines shown, in which "…" stands for any text,
// and must succeed unless it is shown to be denied.
func (r *reader) follow(t *testing.T, block string) {
	t.Helper()
	for command, shown := range transcript(block) {
		if strings.HasPrefix(command, "export ") {
			r.exports += command + "\n"
			continue
		}
		got := finish(t, r.command(t, "exec 2>&1\n"+command))
		t.Logf("$ %s\n%s", command, got.stdout)
		equal(t, command+": failed", got.code != 0, strings.HasPrefix(shown, "sandgate: denied"))
		for line := range strings.Lines(shown) {
			if !regexp.MustCompile("(?m)^" + shownPattern(line) + "$").MatchString(got.stdout) {
				t.Errorf("%s did not print the line\n%s", command, line)
			}
		}
	}
}

func shownPattern(line string) string {
	return strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSuffix(line, "\n")), "…", ".*")
}
