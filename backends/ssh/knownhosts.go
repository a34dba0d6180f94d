package ssh

import (
	"errors"
	"fmt"
	"os"
	"path"
	"regexp"
	"strings"

	"github.com/skeema/knownhosts"
)

// readKnownHosts reads files as OpenSSH would for the host at address. The library takes only
// paths, so it gets a rewritten copy of each file that it would misread. originals maps
// the paths that the library reports to those in files.
func readKnownHosts(address string, files []string) (db *knownhosts.HostKeyDB, originals map[string]string, err error) {
	originals = map[string]string{}
	var paths, copies []string
	defer func() {
		for _, name := range copies {
			_ = os.Remove(name)
		}
	}()
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			return nil, nil, err
		}
		name := file
		if text := rewriteHosts(string(data), knownhosts.Normalize(address)); text != string(data) {
			rewritten, err := os.CreateTemp("", "sandgate-known-hosts")
			if err != nil {
				return nil, nil, fmt.Errorf("copy %s: %w", file, err)
			}
			name, copies = rewritten.Name(), append(copies, rewritten.Name())
			_, err = rewritten.WriteString(text)
			if err = errors.Join(err, rewritten.Close()); err != nil {
				return nil, nil, fmt.Errorf("copy %s: %w", file, err)
			}
		}
		paths, originals[name] = append(paths, name), file
	}
	db, err = knownhosts.NewDB(paths...)
	return db, originals, err
}

// plainHosts matches a line up to the end of its host patterns, unless it is a comment or they are hashed.
var plainHosts = regexp.MustCompile(`(?m)^([ \t]*(?:@\S+[ \t]+)?)([^\s#|@]\S*)`)

// rewriteHosts replaces with name each pattern that OpenSSH matches to it and the library
// may not: one with capitals, or with a wildcard in its port. Line numbers do not change.
func rewriteHosts(text, name string) string {
	return plainHosts.ReplaceAllStringFunc(strings.TrimPrefix(text, "\ufeff"), func(start string) string {
		parts := plainHosts.FindStringSubmatch(start)
		patterns := strings.Split(parts[2], ",")
		for i, pattern := range patterns {
			glob := strings.TrimPrefix(pattern, "!")
			lower := strings.ToLower(glob)
			if matches, _ := path.Match(strings.ReplaceAll(lower, "[", `\[`), name); matches && (lower != glob || strings.Contains(glob, ":")) {
				patterns[i] = strings.TrimSuffix(pattern, glob) + name
			}
		}
		return parts[1] + strings.Join(patterns, ",")
	})
}
