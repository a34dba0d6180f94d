package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

// raceEnabled reports whether the tests were built with -race.
func raceEnabled() bool {
	info, _ := debug.ReadBuildInfo()
	return info != nil && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// buildRaceRunner compiles the runner with the race detector, and returns its path.
// The tags keep its lookups in Go, as they are in a released runner.
func buildRaceRunner() (string, error) {
	path := filepath.Join(shared.dir, "sandgate-runner")
	out, err := exec.Command("go", "build", "-race", "-tags=netgo,osusergo", "-o", path, "../cmd/sandgate-runner").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("build the runner with -race: %w\n%s", err, out)
	}
	return path, nil
}

// withRaceRunner makes a container whose runner has the race detector. A report
// fails the test. Reports go to files, since the gateway drops a runner's stderr.
func withRaceRunner(t testing.TB) *sandbox {
	t.Helper()
	rig.Need(t, rig.Engine)
	runner, err := shared.raceRunner()
	noError(t, err)
	reports := rig.Dir(t)
	noError(t, os.Chmod(reports, 0o777))
	t.Cleanup(func() {
		files, err := os.ReadDir(reports)
		noError(t, err)
		for _, file := range files {
			report, _ := os.ReadFile(filepath.Join(reports, file.Name()))
			t.Errorf("the runner's race detector reports:\n%s", report)
		}
	})
	s := inContainer(t, rig.Tools, "--volume", runner+":/race/sandgate-runner:ro", "--volume", reports+":/race/reports",
		"--env", "GORACE=log_path=/race/reports/race atexit_sleep_ms=0")
	s.settings = append(s.settings, "runner_path: /race/sandgate-runner")
	return s
}
