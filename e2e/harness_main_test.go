package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

// shared is what costs too much to make for each test. Each part is made when a
// test first asks for it.
var shared struct {
	dir    string // holds the binary, and is every gateway's home
	binary func() (string, error)
	env    func() ([]string, error)
	docker func() (*rig.Docker, error)
	runner sync.Once

	raceRunner func() (string, error)
	chromium   func() (context.Context, error)
}

func TestMain(m *testing.M) {
	// The tests mostly wait, so even a small machine runs several at once.
	_ = flag.Set("test.parallel", strconv.Itoa(max(4, runtime.GOMAXPROCS(0))))
	if err := runAll(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runAll(m *testing.M) (err error) {
	if shared.dir, err = os.MkdirTemp("", "sandgate-e2e-"); err != nil {
		return err
	}
	defer os.RemoveAll(shared.dir)
	var started *rig.Docker
	shared.binary = sync.OnceValues(build)
	shared.raceRunner = sync.OnceValues(buildRaceRunner)
	shared.env = sync.OnceValues(baseEnv)
	shared.docker = sync.OnceValues(func() (_ *rig.Docker, err error) {
		started, err = rig.StartDocker()
		return started, err
	})
	var stopChromium func()
	shared.chromium = sync.OnceValues(func() (browser context.Context, err error) {
		browser, stopChromium, err = startChromium()
		return browser, err
	})
	m.Run()
	if stopChromium != nil {
		stopChromium()
	}
	if started != nil {
		return started.Close()
	}
	return nil
}

// build compiles sandgate, with the race detector if the tests have it.
func build() (string, error) {
	path := filepath.Join(shared.dir, "sandgate")
	out, err := exec.Command("go", "build", "-race="+strconv.FormatBool(raceEnabled()), "-o", path, "../cmd/sandgate").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("build sandgate: %w\n%s", err, out)
	}
	return path, nil
}

// baseEnv leads sandgate to none of the user's keys, agents or engines. It keeps
// the Go toolchain's settings, which the runner's build needs.
func baseEnv() ([]string, error) {
	env := []string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + shared.dir,
		"DOCKER_HOST=unix://" + filepath.Join(shared.dir, "no-engine.sock"),
		"GORACE=atexit_sleep_ms=0",
	}
	names := []string{"GOCACHE", "GOMODCACHE", "GOPROXY", "GOSUMDB", "GOTOOLCHAIN"}
	out, err := exec.Command("go", append([]string{"env"}, names...)...).Output()
	if err != nil {
		return nil, fmt.Errorf("go env: %w", err)
	}
	for i, value := range strings.Split(string(out), "\n")[:len(names)] {
		env = append(env, names[i]+"="+value)
	}
	return env, nil
}

// engine returns the Docker engine.
func engine(t testing.TB) *rig.Docker {
	t.Helper()
	rig.Need(t, rig.Engine)
	d, err := shared.docker()
	noError(t, err)
	return d
}

// sandgate returns a command line of the built binary, which ends with the test.
func sandgate(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	binary, err := shared.binary()
	noError(t, err)
	env, err := shared.env()
	noError(t, err)
	cmd := exec.CommandContext(t.Context(), binary, args...)
	cmd.Env = slices.Clone(env)
	cmd.Dir = shared.dir
	return cmd
}
