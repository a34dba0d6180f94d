package usergit

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sandgate/sandgate/internal/runner/confine"
)

// gitTimeout is for all the questions to git together.
const gitTimeout = 10 * time.Second

// A hostGit runs git outside the sandbox, as the gateway's user.
type hostGit struct {
	path string
	env  []string
}

// findGit looks for git in the directories of PATH that no agent can change.
func findGit(writable []string) (_ hostGit, found bool) {
	dirs := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		return !filepath.IsAbs(dir) || confine.MayChange(writable, dir)
	})
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return listed("GIT_DIR GIT_WORK_TREE GIT_CONFIG", name)
	})
	for _, dir := range dirs {
		if path, err := exec.LookPath(filepath.Join(dir, "git")); err == nil && !confine.MayChange(writable, path) {
			return hostGit{path, append(env, "PATH="+strings.Join(dirs, ":"))}, true
		}
	}
	return hostGit{}, false
}

func (g hostGit) run(ctx context.Context, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, g.path, args...)
	cmd.Dir, cmd.Env, cmd.Stderr, cmd.WaitDelay = "/", g.env, &stderr, time.Second
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git config: %w: %s", err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(out), nil
}

// A setting has its key in git's own form, section.subsection.name.
type setting struct{ scope, file, key, value string }

var listArgs = []string{"config", "--list", "--no-includes", "--show-scope", "--show-origin", "-z"}

// list returns the settings that git sees with these global options. It follows no include.
func (g hostGit) list(ctx context.Context, options ...string) ([]setting, error) {
	listing, err := g.run(ctx, slices.Concat(options, listArgs)...)
	return splitListing(listing), err
}

// listFile is list for one file.
func (g hostGit) listFile(ctx context.Context, path string) ([]setting, error) {
	listing, err := g.run(ctx, slices.Concat(listArgs, []string{"--file", path})...)
	return splitListing(listing), err
}

func splitListing(listing string) (settings []setting) {
	for fields := strings.Split(listing, "\x00"); len(fields) > 3; fields = fields[3:] {
		key, value, hasValue := strings.Cut(fields[2], "\n")
		if !hasValue {
			value = "true"
		}
		settings = append(settings, setting{fields[0], strings.TrimPrefix(fields[1], "file:"), key, value})
	}
	return settings
}

func inScope(settings []setting, scope string) []setting {
	return slices.DeleteFunc(slices.Clone(settings), func(s setting) bool { return s.scope != scope })
}

func (s setting) subsection() string {
	_, rest, _ := strings.Cut(strings.TrimSuffix(s.key, filepath.Ext(s.key)), ".")
	return rest
}

// pattern returns the key with * for its subsection, which may hold a token.
func (s setting) pattern() string {
	if s.subsection() == "" {
		return s.key
	}
	section, _, _ := strings.Cut(s.key, ".")
	return section + ".*" + filepath.Ext(s.key)
}
