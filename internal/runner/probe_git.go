package runner

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/sandgate/sandgate/internal/wire"
)

const (
	gitTimeout = 5 * time.Second
	// maxRepositories is how many of a workspace's repositories git is asked about.
	maxRepositories = 50
)

var (
	errNoGit   = errors.New("there is no git")
	gitVersion = regexp.MustCompile(`^git version (\d+\.\d+(\.\d+)?)`)
	// tokenInURL finds a password, or a user's name that is long enough to be a token.
	tokenInURL = regexp.MustCompile(`(?i)https?://([^/@:\s]*:[^/@\s]+|[^/@:\s]{20,}:?)@`)
	authHeader = regexp.MustCompile(`(?i)^\s*(authorization|cookie|[\w-]*token)\s*:`)
)

// A gitSetting has its key in git's own form, section.subsection.name.
type gitSetting struct{ file, key, value string }

func (p *probe) checkGit(ask func(args ...string) (string, error)) {
	text, err := ask("version")
	if version := gitVersion.FindStringSubmatch(text); version != nil {
		p.found.GitVersion = version[1]
	} else if err == nil {
		p.found.GitError = "git version printed no version"
	} else if !errors.Is(err, errNoGit) {
		p.found.GitError = err.Error()
	}

	workspace := p.setup.WorkingDir
	repositories := slices.Concat(globUnder(workspace, ".git"), globUnder(workspace, "*/.git"), globUnder(workspace, "*/*/.git"))
	// Also read the files directly, in case git is missing or refuses the repository.
	files := slices.Concat([]string{"/etc/gitconfig"}, p.expand("~/.gitconfig"), p.configFiles("git/config"))
	dirs := []string{workspace}
	for _, repository := range repositories {
		files, dirs = append(files, filepath.Join(repository, "config")), append(dirs, filepath.Dir(repository))
	}
	for _, file := range files {
		p.checkGitSettings(readGitSettings(file, readHead(file, maxProbeBytes)))
	}
	if p.found.GitVersion == "" {
		return
	}
	if exists(filepath.Join(workspace, ".git")) {
		if _, err := ask("-C", workspace, "rev-parse", "--git-dir"); err != nil {
			p.found.RepositoryError = err.Error()
		}
	}
	dirs = slices.Compact(dirs)
	for _, dir := range dirs[:min(len(dirs), maxRepositories)] {
		listing, err := ask("-C", dir, "config", "--list", "--show-origin", "-z")
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return
		}
		settings := listedGitSettings(dir, listing)
		p.checkGitSettings(settings)
		p.checkGitNeeds(dir, settings)
	}
}

// checkGitSettings reports settings that hold credentials. It omits subsections, which may hold a token.
func (p *probe) checkGitSettings(settings []gitSetting) {
	for _, s := range settings {
		section, _, _ := strings.Cut(s.key, ".")
		name := section + filepath.Ext(s.key)
		where := name + " in " + s.file
		switch {
		case s.file == p.gitConfigFile():
		case name == "credential.helper" && s.value != "":
			p.addExposure(wire.CredentialHelper, where)
		case name == "http.extraheader" && authHeader.MatchString(s.value),
			!strings.HasSuffix(name, "proxy") && tokenInURL.MatchString(s.key+" "+s.value):
			p.addExposure(wire.GitSetting, where)
		}
	}
}

// listedGitSettings reads what git config --list --show-origin -z printed in dir.
func listedGitSettings(dir, listing string) (settings []gitSetting) {
	for fields := strings.Split(listing, "\x00"); len(fields) > 2; fields = fields[2:] {
		file, inFile := strings.CutPrefix(fields[0], "file:")
		if !inFile {
			file = "the GIT_CONFIG variables"
		} else if !filepath.IsAbs(file) {
			file = filepath.Join(dir, file)
		}
		key, value, _ := strings.Cut(fields[1], "\n")
		settings = append(settings, gitSetting{file, key, value})
	}
	return settings
}

var (
	sectionLine = regexp.MustCompile(`^\s*\[([\w.-]+)\s*(?:"(.*)")?\]`)
	settingLine = regexp.MustCompile(`^\s*([\w-]+)\s*=(.*)`)
)

// readGitSettings parses the simple lines of a git configuration file. It follows no include.
func readGitSettings(file, text string) (settings []gitSetting) {
	var section string
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		if m := sectionLine.FindStringSubmatch(line); m != nil {
			section, line = strings.TrimSuffix(strings.ToLower(m[1])+"."+m[2], "."), line[len(m[0]):]
		}
		if m := settingLine.FindStringSubmatch(line); m != nil {
			settings = append(settings, gitSetting{file, section + "." + strings.ToLower(m[1]), strings.Trim(m[2], " \t\r\"")})
		}
	}
	return settings
}

// runGit runs git and returns its stdout. The policy does not apply to this git, but the spawn check
// does apply to the programs that it starts.
func (w *worker) runGit(s *sandbox, stream uint32, args []string) (string, error) {
	git, found := lookPath("git", s.env["PATH"], "/")
	if !found {
		return "", errNoGit
	}
	tag, err := w.spawnCheck.Begin(wire.Caller{Tool: "doctor"}, stream, func(wire.Event) {})
	if err != nil {
		return "", err
	}
	defer w.spawnCheck.End(tag)
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return "", err
	}
	defer null.Close()
	output, stdout, err := os.Pipe()
	if err != nil {
		return "", err
	}
	defer output.Close()
	pid, exit, err := w.children.Start(git, append([]string{"git"}, args...), &syscall.ProcAttr{
		Dir: "/", Env: s.env.with(markerVariable + "=" + s.markerOf(tag)).list(),
		Files: []uintptr{null.Fd(), stdout.Fd(), null.Fd()}, Sys: &syscall.SysProcAttr{Setsid: true},
	})
	_ = stdout.Close()
	if err != nil {
		return "", fmt.Errorf("start %s: %w", git, err)
	}
	deadline := time.Now().Add(gitTimeout)
	_ = output.SetReadDeadline(deadline)
	text, _ := io.ReadAll(io.LimitReader(output, maxProbeBytes))
	_ = output.Close()
	select {
	case code := <-exit:
		if code != 0 {
			return string(text), fmt.Errorf("%s exited with %d", git, code)
		}
		return string(text), nil
	case <-time.After(time.Until(deadline)):
		_ = syscall.Kill(-pid, syscall.SIGKILL)
		return "", fmt.Errorf("wait %v for %s: %w", gitTimeout, git, os.ErrDeadlineExceeded)
	}
}
