//go:build linux

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

// A userHome is the home of a gateway's user, whose sandbox works in ~/app.
type userHome struct {
	*sandbox
	home string
}

// newUserHome writes files, in which HOME stands for the home. A text of "-> TARGET" makes a
// symlink, and one that starts with #! a program.
func newUserHome(t *testing.T, files map[string]string) userHome {
	t.Helper()
	t.Parallel()
	home := rig.Dir(t)
	noError(t, exec.Command("git", "init", "-q", home+"/app").Run())
	for name, text := range files {
		path, text := filepath.Join(home, name), strings.ReplaceAll(text, "HOME", home)
		noError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, isLink := strings.CutPrefix(text, "-> "); isLink {
			noError(t, os.Symlink(target, path))
		} else if strings.HasPrefix(text, "#!") {
			noError(t, os.WriteFile(path, []byte(text), 0o755))
		} else {
			noError(t, os.WriteFile(path, []byte(text), 0o644))
		}
	}
	return userHome{&sandbox{name: "box", dir: home + "/app", settings: []string{"local: {}"}}, home}
}

// serve starts the gateway with more variables, in which ~ stands for the home.
func (u userHome) serve(t *testing.T, env ...string) {
	t.Helper()
	start(t, onLocal(t)).sh(t, "true") // This fills the runner's cache.
	g := newGateway(t)
	u.gateway = g
	g.config = writeFile(t, g.dir+"/sandgate.yaml", setup{sandboxes: []*sandbox{u.sandbox}}.yaml())
	g.args = []string{"--config", g.config}
	g.env = []string{"HOME=" + u.home, "XDG_CACHE_HOME=" + shared.dir + "/.cache"}
	for _, entry := range env {
		g.env = append(g.env, strings.ReplaceAll(entry, "~", u.home))
	}
	g.launch(t)
}

const showAuthor = "git commit -q --allow-empty -m x && git log -1 --format='%an <%ae>'"

func TestLocalHasTheUsersGitSettings(t *testing.T) {
	u := newUserHome(t, map[string]string{
		".config/git/ignore":     ".env\n" + strings.Repeat("# a long file\n", 60000),
		".config/git/attributes": "*.up filter=upper\n*.gone filter=gone\n*.key filter=crypt\n*.own filter=own\n",
		".config/git/config":     "[core]\nautocrlf = input\n",
		".gitconfig": "\ufeff[User]\r\nName = \"Test \\\"Q\\\" User\"\r\nemail = home@example.com\r\nsigningKey = ABC\r\n" + `
			[include]
			path = dotfiles/more
			path = missing
			[includeIf "gitdir:~/app/work/"]
			path = ~/dotfiles/work
			[commit]
			gpgSign
			[credential]
			helper = "!echo password=` + planted + `"
			[http "https://forge.example"]
			extraHeader = Authorization: Bearer ` + planted + `
			[url "https://` + planted + `@forge.example/"]
			insteadOf = https://forge.example/`,
		"dotfiles/more": `[filter "upper"]
			clean = tr a-z A-Z
			[filter "gone"]
			clean = no-such-filter %f
			[filter "crypt"]
			clean = cat --password=` + planted,
		"dotfiles/work":   "[user]\nemail = work@example.com\n[core]\nexcludesFile = ~/dotfiles/ignore\n",
		"dotfiles/ignore": "*.log\n",
		"app/.git/config": "[commit]\ngpgsign = true\n[tag]\ngpgsign = true\n[filter \"own\"]\nclean = ~/private/filter\n",
		"app/.env":        planted,
		"private/filter":  "#!/bin/sh\nrev\n",
	})
	u.serve(t)

	equal(t, "what is committed", u.sh(t, `set -e
		echo text >a.up; printf 'line\r\n' >b.txt
		git add -A; git commit -q -m first; git tag -m one v1
		git ls-files; git show HEAD:a.up HEAD:b.txt
		rm a.up; git checkout -q a.up`), "a.up\nb.txt\nTEXT\nline\n")
	equal(t, "the author", u.sh(t, showAuthor), "Test \"Q\" User <home@example.com>\n")
	for file, cause := range map[string]string{"c.gone": "no-such-filter", "c.key": "holds a credential", "c.own": "private/filter"} {
		contains(t, "adding "+file, u.sh(t, "echo raw >"+file+"; ! git add "+file+" 2>&1 && rm "+file), cause, "failed")
	}
	equal(t, "a repository that includeIf selects", u.sh(t, "git init -q work/new; cd work/new; touch a.log b; git status -s; "+showAuthor),
		"?? b\nTest \"Q\" User <work@example.com>\n")
	lacks(t, "the sandbox's settings", u.sh(t, `git config -l; env; cat "$GIT_CONFIG_SYSTEM"* | grep -v '^#'`), planted)

	log := u.gateway.log()
	contains(t, "the log", log, "brought_in=", "core.excludesfile", "filter.upper", "user.name", "left_out=", "credential.helper", "url.*.insteadof")
	lacks(t, "the log", log, planted)
	found := u.gateway.doctor(t, 0)
	found.has(t, "warn git_needs", "filter.gone runs no-such-filter", "filter.own runs "+u.home+"/private/filter")
	contains(t, "the findings", string(found), "warn limitation: filter.crypt.clean")
	lacks(t, "the findings", string(found), "filter.upper")
}

func TestLocalCommitsLFSPointers(t *testing.T) {
	rig.Need(t, rig.Program("git-lfs", "git-lfs"))
	u := newUserHome(t, map[string]string{"app/.gitattributes": "*.bin filter=lfs -text\n", "app/a.bin": "large\n"})
	install := exec.Command("git", "lfs", "install", "--skip-repo")
	install.Dir, install.Env = u.home, []string{"HOME=" + u.home, "PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	noError(t, install.Run())
	u.serve(t)
	contains(t, "the blob", u.sh(t, "git add -A && git commit -q -m x && git show HEAD:a.bin"), "oid sha256:")
	contains(t, "the log", u.gateway.log(), "filter.lfs")
}

func TestLocalGitNameOutranksTheUsers(t *testing.T) {
	u := newUserHome(t, map[string]string{
		"xdg/git/config": "[user]\nname = Test User\nemail = home@example.com\n[author]\nname = Test Author\n",
		"xdg/git/ignore": ".env\r\n",
		"app/.env":       planted,
	})
	u.settings = append(u.settings, "git: {name: Test Agent}")
	u.serve(t, "XDG_CONFIG_HOME=~/xdg")
	equal(t, "the author", u.sh(t, "git status -s; "+showAuthor), "Test Agent <home@example.com>\n")
	lacks(t, "the findings", string(u.gateway.doctor(t, 0)), "git_needs")
}

func TestLocalReportsBrokenGitSettings(t *testing.T) {
	u := newUserHome(t, map[string]string{".gitconfig": "[user\n"})
	u.serve(t)
	contains(t, "the findings", string(u.gateway.doctor(t, 0)), "warn limitation: your git settings", "do not come in", "bad config line 1")
}

// The workspace holds the user's git settings and a directory of PATH, so commands can change both.
func TestLocalTakesNothingThatTheWorkspaceNames(t *testing.T) {
	u := newUserHome(t, map[string]string{
		".gitconfig":             "-> app/gitconfig",
		"app/gitconfig":          "[user]\nname = Test User\n[core]\nexcludesFile = ~/diary\n",
		".config/git/attributes": "-> HOME/app/attributes",
		"app/attributes":         "-> HOME/diary",
		"diary":                  planted,
		"app/bin/git":            "#!/bin/sh\ntouch HOME/ran\nexec /usr/bin/git \"$@\"\n",
		"app/bin/linked":         "-> HOME/private/bin/tool",
		"app/bin/script":         "#!HOME/private/bin/tool\n",
		"private/bin/tool":       "#!/bin/sh\n",
	})
	u.serve(t, "PATH=~/app/bin:/usr/bin:/bin")
	contains(t, "the author", u.sh(t, showAuthor), "Test User")
	lacks(t, "the sandbox's settings", u.sh(t, `cat "$GIT_CONFIG_SYSTEM"*`), planted)
	u.cannot(t, "cat ~/diary", "cat ~/private/bin/tool")
	equal(t, "the workspace's git ran outside", fileExists(u.home+"/ran"), false)
	u.gateway.doctor(t, 0).has(t, "warn git_needs", "core.excludesfile names "+u.home+"/diary")
}

func TestLocalRunsLinkedPrograms(t *testing.T) {
	// Each program prints a file of its installation. python is a shell that needs its library.
	prints := func(path string) string {
		return "#!/bin/sh\ncat \"$(dirname \"$(readlink -f \"$0\")\")/" + path + "\"\n"
	}
	const (
		node   = ".nvm/versions/node/v22.0.0"
		pipx   = ".local/share/pipx/venvs/black"
		uv     = "data/uv/tools/ruff"
		python = "#!/bin/sh\ncat \"$(dirname \"$(readlink -f \"$0\")\")/../lib/os.py\" \"${0%/*}/../lib/site\"\n"
	)
	files := map[string]string{
		".local/bin/t": "-> HOME/tools/t/t", "tools/t/t": prints("data"), "tools/t/data": "t\n",
		".local/bin/loose": "-> ../../Downloads/loose", "Downloads/loose": "#!/bin/sh\necho loose\n",
		".local/bin/top": "-> HOME/top", "top": "#!/bin/sh\necho top\n",
		".local/bin/loop": "-> loop", ".local/bin/dangling": "-> HOME/none", ".local/bin/key": "-> HOME/.ssh/id", ".local/bin/dir": "-> HOME/.ssh",

		".local/bin/tsc": "-> HOME/" + node + "/bin/tsc", node + "/bin/tsc": "-> ../lib/node_modules/typescript/bin/tsc",
		node + "/lib/node_modules/typescript/bin/tsc": prints("../../dep/index.js"), node + "/lib/node_modules/dep/index.js": "nvm\n",

		".pyenv/shims/pytool": "#!/bin/sh\nexec HOME/.pyenv/libexec/pyenv\n", ".pyenv/libexec/pyenv": prints("../version"), ".pyenv/version": "pyenv\n",

		"cargo/bin/cargo": "-> rustup", "cargo/bin/rustup": "#!/bin/sh\ncat ~/.rustup/settings.toml\n", ".rustup/settings.toml": "rustup\n",

		".local/bin/black": "-> HOME/" + pipx + "/bin/black", pipx + "/bin/black": "#!HOME/" + pipx + "/bin/python\n",
		pipx + "/pyvenv.cfg": "", pipx + "/lib/site": "pipx\n", pipx + "/bin/python": "-> HOME/conda/bin/python3",
		"conda/bin/python3": python, "conda/lib/os.py": "python for ",

		".local/bin/ruff":  "#!HOME/" + uv + "/bin/python\n",
		uv + "/pyvenv.cfg": "", uv + "/lib/site": "uv\n", uv + "/bin/python": "-> HOME/data/uv/python/3.13/bin/python3",
		"data/uv/python/3.13": "-> 3.13.1", "data/uv/python/3.13.1/bin/python3": python, "data/uv/python/3.13.1/lib/os.py": "python for ",
	}
	private := strings.Fields(`.ssh/id diary tools/notes tools/t/.env Downloads/tax.pdf cargo/credentials.toml
		.local/share/keyrings/login data/uv/credentials/credentials.toml conda/.condarc .nvm/.npmrc`)
	for _, name := range private {
		files[name] = planted
	}
	u := newUserHome(t, files)
	u.serve(t, "PATH=~/.local/bin:~/.pyenv/shims:~/cargo/bin:/usr/bin:/bin")
	equal(t, "what the programs print", u.sh(t, "exec 2>&1; t; loose; top; tsc; pytool; cargo; black; ruff; true"),
		"t\nloose\ntop\nnvm\npyenv\nrustup\npython for pipx\npython for uv\n")
	equal(t, "the private files in sight", u.sh(t, "grep -rl "+planted+" ~; true"), "")
	u.cannot(t, "echo >>~/tools/t/t")
}
