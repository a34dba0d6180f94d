package transfer

import (
	"context"
	"io/fs"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/sandgate/sandgate/gateway/internal/tools"
	"github.com/sandgate/sandgate/internal/fault"
)

// maxCommandBytes bounds a command that is parsed to see whether it is the far end of a copy.
const maxCommandBytes = 128 << 10

// Exec runs a command from an SSH client. The far end of scp is played by the gateway,
// and that of rsync is watched.
func Exec(ctx context.Context, files tools.Access, p tools.Process) int {
	if flags, operands, ok := parseSCP(p.Script); ok {
		return serveSCP(ctx, files, p, flags, operands)
	}
	if words := arguments(p.Script, "rsync --server "); words != nil {
		return serveRsync(ctx, files, p, words)
	}
	return files.Exec(ctx, p)
}

// arguments returns the words after prefix, if script is one plain command that starts with it.
func arguments(script, prefix string) []*syntax.Word {
	if !strings.HasPrefix(script, prefix) || len(script) > maxCommandBytes || strings.Count(script, "(") > 1000 {
		return nil
	}
	var words []*syntax.Word
	for word, err := range syntax.NewParser().WordsSeq(strings.NewReader(script[len(prefix):])) {
		if err != nil {
			return nil
		}
		words = append(words, word)
	}
	return words
}

// expandPaths does for paths what the sandbox's shell would: quotes, ~, $HOME, braces and
// wildcards.
func expandPaths(ctx context.Context, files tools.Access, words []*syntax.Word) (paths []string, working string, err error) {
	working, home, err := files.Directories(ctx)
	if err != nil {
		return nil, "", err
	}
	paths, err = expand.Fields(&expand.Config{
		NoUnset: true,
		Env: expand.FuncEnviron(func(name string) string {
			if user, ok := strings.CutPrefix(name, "HOME "); ok {
				return "~" + user // Otherwise the gateway's own users would be looked up.
			}
			return map[string]string{"HOME": home, "PWD": working}[name]
		}),
		ReadDir2: func(dir string) (entries []fs.DirEntry, err error) {
			infos, err := files.ListDir(ctx, dir)
			if hasCode(err, fault.NotFound) {
				return nil, fs.ErrNotExist
			}
			for _, info := range infos {
				entries = append(entries, fs.FileInfoToDirEntry(fileInfo{info}))
			}
			return entries, err
		},
	}, words...)
	return paths, working, err
}
