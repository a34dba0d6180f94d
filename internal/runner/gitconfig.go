package runner

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// addGitDefaults gives git a system configuration of the runner's own. That has
// the lowest precedence, so whatever the user has set still holds.
func (s *site) addGitDefaults() {
	if err := s.writeGitConfig(); err != nil {
		s.warn("git gets no default identity: %v", err)
		return
	}
	s.env["GIT_CONFIG_SYSTEM"] = s.gitConfigFile()
}

func (s *site) gitConfigFile() string { return filepath.Join(s.dir, "gitconfig") }

func (s *site) writeGitConfig() error {
	var b strings.Builder
	set := func(section, key, value string) {
		fmt.Fprintf(&b, "[%s]\n\t%s = \"%s\"\n", section, key, strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(value))
	}
	set("user", "name", cmp.Or(s.setup.GitName, "Sandgate Agent"))
	set("user", "email", cmp.Or(s.setup.GitEmail, s.env["EMAIL"], "agent@sandgate.invalid"))
	s.pointGit(set)
	set("include", "path", s.systemGitConfig())
	for _, dir := range s.safeDirectories() {
		set("safe", "directory", dir)
	}
	return os.WriteFile(s.gitConfigFile(), []byte(b.String()), 0o600)
}

// systemGitConfig returns the file that git would have read.
func (s *site) systemGitConfig() string {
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

// safeDirectories lets git into the workspace's repositories, whoever owns
// them. Before git 2.46 only * reaches below a directory, so that is kept for a
// workspace that is another user's.
func (s *site) safeDirectories() []string {
	workspace, err := filepath.EvalSymlinks(s.setup.WorkingDir)
	if err != nil {
		return nil
	}
	if info, err := os.Stat(workspace); err == nil && !isOwn(info) {
		return []string{"*"}
	}
	return []string{workspace, workspace + "/*"}
}
