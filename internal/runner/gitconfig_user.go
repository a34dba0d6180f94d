package runner

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/sandgate/sandgate/internal/wire"
)

// noSigning is a value of GIT_CONFIG_PARAMETERS, which outranks a repository's own settings. The
// user's keys are outside the sandbox, so a commit that had to be signed would fail.
const noSigning = "'commit.gpgsign=false' 'tag.gpgsign=false' 'tag.forcesignannotated=false' 'push.gpgsign=false'"

// addUserGit prepares for the user's git settings, in a sandbox that gets them.
func (s *sandbox) addUserGit() {
	if user := s.setup.UserGit; user != nil {
		s.env["GIT_CONFIG_PARAMETERS"] = noSigning
		s.info.Warnings = append(s.info.Warnings, user.Warnings...)
	}
}

// writeGitEntries writes a configuration file at path, and beside it the files that it names.
func writeGitEntries(path string, entries []wire.GitConfigEntry) error {
	var b strings.Builder
	for i, entry := range entries {
		var err error
		value, own := entry.Value, fmt.Sprint(path, ".", i)
		if len(entry.Included) > 0 {
			value, err = own, writeGitEntries(own, entry.Included)
		} else if len(entry.File) > 0 {
			value, err = own, os.WriteFile(own, entry.File, 0o600)
		}
		if err != nil {
			return err
		}
		name := filepath.Ext(entry.Key)
		section, subsection, found := strings.Cut(strings.TrimSuffix(entry.Key, name), ".")
		if found {
			section += " " + quoteGit(subsection)
		}
		fmt.Fprintf(&b, "[%s]\n\t%s = %s\n", section, strings.TrimPrefix(name, "."), quoteGit(value))
	}
	return os.WriteFile(path, []byte(b.String()), 0o600)
}

// quoteGit quotes a value or a subsection for a configuration file.
func quoteGit(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(text) + `"`
}
