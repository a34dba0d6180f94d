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
	gitPatience = 5 * time.Second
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

func (p *probe) git(ask func(args ...string) (string, error)) {
	text, err := ask("version")
	if version := gitVersion.FindStringSubmatch(text); version != nil {
		p.found.GitVersion = version[1]
	} else if err == nil {
		p.found.GitError = "git version printed no version"
	} else if !errors.Is(err, errNoGit) {
		p.found.GitError = err.Error()
	}

	workspace := p.setup.WorkingDir
	repositories := slices.Concat(below(workspace, ".git"), below(workspace, "*/.git"), below(workspace, "*/*/.git"))
	// The files are read as well, for where git is missing or will not look at them.
	files := slices.Concat([]string{"/etc/gitconfig"}, p.expand("~/.gitconfig"), p.configFiles("git/config"))
	dirs := []string{workspace}
	for _, repository := range repositories {
		files, dirs = append(files, filepath.Join(repository, "config")), append(dirs, filepath.Dir(repository))
	}
	for _, file := range files {
		p.judge(readGitSettings(file, readHead(file, maxProbed)))
	}
	if p.found.GitVersion == "" {
		return
	}
	dirs = slices.Compact(dirs)
	for _, dir := range dirs[:min(len(dirs), maxRepositories)] {
		listing, err := ask("-C", dir, "config", "--list", "--show-origin", "-z")
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return
		}
		p.judge(listedGitSettings(dir, listing))
	}
}

// judge leaves a subsection out of what it notes, since that can be a URL with a token.
func (p *probe) judge(settings []gitSetting) {
	for _, s := range settings {
		section, _, _ := strings.Cut(s.key, ".")
		name := section + filepath.Ext(s.key)
		where := name + " in " + s.file
		switch {
		case s.file == p.gitConfigFile():
		case name == "credential.helper" && s.value != "":
			p.note(wire.CredentialHelper, where)
		case name == "http.extraheader" && authHeader.MatchString(s.value),
			!strings.HasSuffix(name, "proxy") && tokenInURL.MatchString(s.key+" "+s.value):
			p.note(wire.GitSetting, where)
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

// readGitSettings takes the plain lines of a file, and follows no include.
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

// askGit returns git's stdout. The policy has no say in it, though the spawn
// check does judge whatever that git goes on to start.
func (w *worker) askGit(s *site, stream uint32, args []string) (string, error) {
	git, found := lookPath("git", s.env["PATH"], "/")
	if !found {
		return "", errNoGit
	}
	tag, err := w.check.Begin(wire.Caller{Tool: "doctor"}, stream, func(string) {})
	if err != nil {
		return "", err
	}
	defer w.check.End(tag)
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
	deadline := time.Now().Add(gitPatience)
	_ = output.SetReadDeadline(deadline)
	text, _ := io.ReadAll(io.LimitReader(output, maxProbed))
	_ = output.Close()
	select {
	case code := <-exit:
		if code != 0 {
			return string(text), fmt.Errorf("%s exited with %d", git, code)
		}
		return string(text), nil
	case <-time.After(time.Until(deadline)):
		_ = syscall.Kill(-pid, syscall.SIGKILL)
		return "", fmt.Errorf("wait %v for %s: %w", gitPatience, git, os.ErrDeadlineExceeded)
	}
}
