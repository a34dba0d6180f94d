package client

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/state"
)

// A projectGateway is a gateway that was started by run, or by serve with no file.
type projectGateway struct {
	state.Project
	running bool
}

// projectGateways lists those that have used defaultDir.
func projectGateways(defaultDir string) (found []projectGateway) {
	var dirs []string
	entries, _ := os.ReadDir(config.RunsDir(defaultDir)) // It is missing until the first run.
	for _, entry := range entries {
		dirs = append(dirs, filepath.Join(config.RunsDir(defaultDir), entry.Name()))
	}
	for _, dir := range append(dirs, defaultDir) {
		if project := state.ReadProject(dir); project.Directory != "" {
			project.StateDir = cmp.Or(project.StateDir, dir)
			found = append(found, projectGateway{Project: project, running: state.InUse(dir)})
		}
	}
	return found
}

// gatewaysHere lists the gateways whose project holds the current directory, nearest first. In one
// project a running gateway comes first, and then the one that was last at work.
func gatewaysHere(defaultDir string) []projectGateway {
	here, err := os.Getwd()
	if err == nil {
		here, err = filepath.EvalSymlinks(here)
	}
	if err != nil {
		return nil
	}
	found := slices.DeleteFunc(projectGateways(defaultDir), func(g projectGateway) bool {
		return !strings.HasPrefix(here+"/", g.Directory+"/")
	})
	now := time.Now()
	lastAtWork := func(g projectGateway) time.Time {
		if g.running {
			return now
		}
		info, err := os.Stat(filepath.Join(g.StateDir, "audit.jsonl"))
		if err != nil {
			return time.Time{}
		}
		return info.ModTime()
	}
	slices.SortStableFunc(found, func(a, b projectGateway) int {
		return cmp.Or(len(b.Directory)-len(a.Directory), lastAtWork(b).Compare(lastAtWork(a)))
	})
	return found
}

// runningHere returns the nearest gateway that is running, or else that of defaultDir.
func runningHere(defaultDir string) state.Project {
	for _, g := range gatewaysHere(defaultDir) {
		if g.running {
			return g.Project
		}
	}
	return state.Project{StateDir: defaultDir}
}

// EndedProject returns the gateway of the current directory if that is what s asks for and it is not running.
func (s Search) EndedProject() (_ state.Project, found bool) {
	defaultDir, err := config.DefaultStateDir()
	if err != nil || s.ConfigFile == "" && os.Getenv("SANDGATE_URL") != "" {
		return state.Project{}, false
	}
	file, _ := config.PossibleStateDirs(s.ConfigFile)
	anotherRuns := state.InUse(runningHere(defaultDir).StateDir)
	for _, g := range gatewaysHere(defaultDir) {
		switch {
		case s.ConfigFile != "" && g.ConfigFile != file:
		case g.ConfigFile == "" && g.Sandbox.Name == "": // An earlier release did not save the sandbox.
		case g.ConfigFile == "" && anotherRuns && s.Sandbox != "" && s.Sandbox != g.Sandbox.Name:
		default:
			return g.Project, !g.running && !state.InUse(g.StateDir)
		}
	}
	return state.Project{}, false
}

// RecordDir returns the state directory that holds the record of the current directory: that of the
// nearest gateway, running or not, or else the default one.
func RecordDir() (string, error) {
	dir, err := config.DefaultStateDir()
	if err != nil {
		return "", err
	}
	if found := gatewaysHere(dir); len(found) > 0 {
		return found[0].StateDir, nil
	}
	return dir, nil
}

// runsElsewhere returns a line that says where sandgate run is at work, or "" if it is nowhere.
func runsElsewhere(defaultDir string) string {
	var projects []string
	for _, g := range projectGateways(defaultDir) {
		if g.running && g.StateDir != defaultDir {
			projects = append(projects, strconv.Quote(g.Directory))
		}
	}
	if len(projects) == 0 {
		return ""
	}
	return "\nTo reach a sandgate run, change to its directory: " + strings.Join(projects, ", ")
}
