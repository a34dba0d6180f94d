package runner

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/sandgate/sandgate/internal/wire"
)

// addGitDefaults gives git a system configuration of the runner's own. That has
// the lowest precedence, so whatever the user has set still holds.
func (s *sandbox) addGitDefaults() {
	s.addUserGit()
	if err := s.writeGitConfig(); err != nil {
		s.warn("git gets no default identity or other settings: %v", err)
		return
	}
	s.env["GIT_CONFIG_SYSTEM"] = s.gitConfigFile()
}

func (s *sandbox) gitConfigFile() string { return filepath.Join(s.dir, "gitconfig") }

func (s *sandbox) writeGitConfig() error {
	var b strings.Builder
	set := func(section, key, value string) {
		fmt.Fprintf(&b, "[%s]\n\t%s = %s\n", section, key, quoteGit(value))
	}
	set("user", "name", cmp.Or(s.setup.GitName, "Sandgate Agent"))
	set("user", "email", cmp.Or(s.setup.GitEmail, s.env["EMAIL"], "agent@sandgate.invalid"))
	s.configureGitProxy(set)
	set("include", "path", s.systemGitConfig())
	if user := s.setup.UserGit; user != nil {
		file := s.gitConfigFile() + ".user"
		if err := writeGitEntries(file, user.Settings); err != nil {
			return err
		}
		set("include", "path", file)
	}
	for _, dir := range s.safeDirectories() {
		set("safe", "directory", dir)
	}
	return errors.Join(os.WriteFile(s.gitConfigFile(), []byte(b.String()), 0o600), s.writeGlobalGitConfig())
}

// writeGlobalGitConfig writes the file that [wire.GitGlobalSuffix] describes.
func (s *sandbox) writeGlobalGitConfig() error {
	global := []string{cmp.Or(s.env["XDG_CONFIG_HOME"], "~/.config") + "/git/config", "~/.gitconfig"}
	if file := s.env["GIT_CONFIG_GLOBAL"]; file != "" {
		global = []string{file}
	}
	entries := []wire.GitConfigEntry{{Key: "include.path", Value: s.gitConfigFile()}}
	for _, file := range global {
		entries = append(entries, wire.GitConfigEntry{Key: "include.path", Value: file})
	}
	return writeGitEntries(s.gitConfigFile()+wire.GitGlobalSuffix, entries)
}

// systemGitConfig returns the file that git would have read.
func (s *sandbox) systemGitConfig() string {
	if file := s.env["GIT_CONFIG_SYSTEM"]; file != "" && file != s.gitConfigFile() {
		return file
	}
	if git, ok := lookPath("git", s.env["PATH"], "/"); ok {
		if file := filepath.Join(git, "../../etc/gitconfig"); exists(file) {
			return file
		}
	}
	return "/etc/gitconfig"
}

// safeDirectories returns the safe.directory values that let git use the workspace's repositories.
// Git before 2.46 ignores DIR/*, so a workspace that another user owns gets * instead.
func (s *sandbox) safeDirectories() []string {
	workspace, err := filepath.EvalSymlinks(s.setup.WorkingDir)
	if err != nil {
		return nil
	}
	if info, err := os.Stat(workspace); err == nil && !ownedByUser(info) {
		return []string{"*"}
	}
	return []string{workspace, workspace + "/*"}
}
