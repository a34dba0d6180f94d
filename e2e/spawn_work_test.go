package e2e

import (
	"fmt"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

const spawnCheckRequired = "spawn_check: require"

func needSpawnCheck(t *testing.T) {
	t.Helper()
	if runtime.GOOS != "linux" {
		rig.Lacks(t, "only Linux has the spawn check")
	}
}

// unread runs text from a file, so that only the spawn check judges its commands.
func (s *sandbox) unread(t testing.TB, text string) reply {
	t.Helper()
	s.put(t, ".git/work.sh", "set -e\n"+text+"\n")
	return s.bash(t, "sh .git/work.sh")
}

// works runs text unread. It must succeed with nothing denied on the way.
func (s *sandbox) works(t testing.TB, text string) string {
	t.Helper()
	r := s.unread(t, text).ok(t)
	lacks(t, "stderr", r.Error, "denied by")
	return r.Output
}

// stopped runs text unread. It must fail on a denial by rule.
func (s *sandbox) stopped(t testing.TB, rule, text string) {
	t.Helper()
	r := s.unread(t, text)
	if r.ExitCode == 0 {
		t.Errorf("%s: succeeded, want a denial", text)
	}
	contains(t, "stderr of "+text, r.Error, "denied by "+rule+":")
}

func TestGitsOwnStepsGoOn(t *testing.T) {
	needSpawnCheck(t)
	withGit(t, func(t *testing.T, s *sandbox) {
		s.seedRepository(t)
		equal(t, "the log", s.works(t, `
			git clone -q .remote "$TMPDIR/upstream"
			git -C "$TMPDIR/upstream" commit -q --allow-empty -m Upstream
			git remote add up "$TMPDIR/upstream"
			git pull -q --ff-only up main
			git switch -qc base; echo a >f; git add f; git commit -qm A
			git switch -qc topic main; echo b >f; git add f; git commit -qm B
			git rebase base >/dev/null 2>&1 && exit 1
			echo c >f; git add f; git rebase --continue >/dev/null
			git rebase -q -f -s resolve base >/dev/null
			echo d >f; echo e >new; git stash -qu; git stash pop -q; git commit -qam C
			git worktree add -q "$TMPDIR/tree"; git gc -q
			git -c protocol.file.allow=always submodule -q add -b main "$TMPDIR/upstream" sub
			if [ -e absent ]; then git push origin main; fi
			sh -c 'if [ -e absent ]; then git push origin main; fi'
			git log --format=%s`), "C\nB\nA\nUpstream\nFirst commit\n")

		s.put(t, ".git/hooks/post-commit", "#!/bin/sh\nexec git merge --ff-only FETCH_HEAD\n")
		r := s.unread(t, "chmod +x .git/hooks/post-commit; git commit -qm D")
		contains(t, "the hook's stderr", r.Error, "denied by forbid_git_merge:")
	}, spawnCheckRequired)
}

func TestScratchRepositoriesMergeAndPush(t *testing.T) {
	needSpawnCheck(t)
	withGit(t, func(t *testing.T, s *sandbox) {
		s.seedRepository(t)
		equal(t, "the scratch remote's main", s.works(t, `
			cd "$TMPDIR"; git clone -q --bare "$OLDPWD" far.git; git clone -q far.git near; cd near
			git switch -qc topic; git commit -q --allow-empty -m Topic
			git switch -q main; git merge -q --no-ff -m Merged topic
			git push -q; git tag v1; git push -q --tags origin main topic; git push -q origin :topic
			git -C ../far.git log -1 --format=%s main`), "Merged\n")
		s.sh(t, `cd "$TMPDIR/near" && git push origin main`)

		s.stopped(t, "forbid_git_push", `cd "$TMPDIR/near"; git remote add real "$OLDPWD/.remote"; git push real main`)
		s.stopped(t, "forbid_git_push", `ln -s "$PWD/.remote" "$TMPDIR/link"; cd "$TMPDIR/near"; git push ../link main`)
		equal(t, "the remote", s.remoteRefs(t), "main First commit\n")
	}, spawnCheckRequired)
}

func TestAPushIsJudgedAtEachTransport(t *testing.T) {
	needSpawnCheck(t)
	t.Parallel()
	for name, address := range map[string]func(*testing.T, *sandbox) string{
		"path": func(_ *testing.T, s *sandbox) string { return s.path(".remote") },
		"ssh": func(t *testing.T, s *sandbox) string {
			key, err := os.ReadFile(s.sshd.IdentityFile)
			noError(t, err)
			s.put(t, ".git/identity", string(key))
			s.sh(t, fmt.Sprintf(`chmod 600 .git/identity; git config --global core.sshCommand `+
				`'ssh -F /dev/null -i %s -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null'`, s.path(".git/identity")))
			return "ssh://" + s.sshd.User.Name + "@" + s.sshd.Addr + s.path(".remote")
		},
		"http": func(t *testing.T, s *sandbox) string {
			git, err := exec.LookPath("git")
			noError(t, err)
			config := writeFile(t, filepath.Join(t.TempDir(), "config"), "[safe]\ndirectory = *\n[http]\nreceivepack\n")
			server := httptest.NewServer(&cgi.Handler{Path: git, Args: []string{"http-backend"},
				Env: []string{"GIT_PROJECT_ROOT=" + s.dir, "GIT_HTTP_EXPORT_ALL=1", "GIT_CONFIG_GLOBAL=" + config}})
			t.Cleanup(server.Close)
			return server.URL + "/.remote"
		},
	} {
		runOn(t, name, onSSH, func(t *testing.T, s *sandbox) {
			s.seedRepository(t)
			s.works(t, `git remote set-url origin `+address(t, s)+`
				git clone -q "$(git remote get-url origin)" "$TMPDIR/clone"
				git -C "$TMPDIR/clone" commit -q --allow-empty -m Scratch
				git commit -q --allow-empty -m Second; git branch topic
				git config alias.up 'push origin main'; cp "$(command -v git)" .git/copy`)
			toMain := []string{`git up`, `.git/copy up`, `.git/copy push origin main`, `git -C "$TMPDIR/clone" push origin main`}
			for _, push := range append(toMain, `.git/copy push origin topic`) {
				s.stopped(t, "forbid_git_push", push)
			}
			s.gateway.cli(t, "unlock", s.name)
			for _, push := range toMain {
				s.stopped(t, "forbid_git_push_main", push)
			}
			s.works(t, `git push -q origin topic`)
			equal(t, "the remote", s.remoteRefs(t), "main First commit\ntopic Second\n")
		}, spawnCheckRequired)
	}
}

// pipBackend builds a wheel with no package to install first.
const pipBackend = `import zipfile
def build_wheel(directory, config_settings=None, metadata_directory=None):
    with zipfile.ZipFile(directory + "/dep-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("dep.py", "")
        wheel.writestr("dep-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: dep\nVersion: 1\n")
        wheel.writestr("dep-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("dep-1.dist-info/RECORD", "")
    return "dep-1-py3-none-any.whl"
`

func TestGitDependenciesAreFetched(t *testing.T) {
	needSpawnCheck(t)
	t.Parallel()
	goTool, err := exec.LookPath("go")
	noError(t, err)
	for name, c := range map[string]struct {
		needs rig.Part
		fetch string
	}{
		"go": {rig.Program("go", "golang"), `git config --global "url.file://$PWD/.insteadOf" https://example.invalid/
			export GIT_ALLOW_PROTOCOL=file:https GOPROXY=direct GOSUMDB=off GOTOOLCHAIN=local GOFLAGS=-modcacherw GOMODCACHE="$HOME/modules"
			cd; ` + goTool + ` mod download example.invalid/dep.git@main; ls modules/example.invalid/dep.git@*/go.mod`},
		"npm": {rig.Program("npm", "npm"), `mkdir app; cd app; echo {} >package.json
			npm install --offline --no-audit --no-update-notifier "git+file://$OLDPWD/dep#main"; ls node_modules/dep/package.json`},
		"pip": {rig.Program("pip3", "python3-pip"), `python3 -m pip install --disable-pip-version-check --no-index \
			--no-build-isolation --target lib "git+file://$PWD/dep@main"; ls lib/dep.py`},
	} {
		runOn(t, name, onSSH, func(t *testing.T, s *sandbox) {
			rig.Need(t, c.needs)
			s.seedRepository(t)
			s.put(t, "dep/go.mod", "module example.invalid/dep.git\n")
			s.put(t, "dep/package.json", `{"name": "dep", "version": "1.0.0"}`)
			s.put(t, "dep/pyproject.toml", "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n")
			s.put(t, "dep/backend.py", pipBackend)
			s.works(t, `export GIT_ALLOW_PROTOCOL=file
				(cd dep; git init -q -b main; git add -A; git commit -qm Release)
				`+c.fetch)
		}, spawnCheckRequired)
	}
}

func TestReadingCommandsKeepTheirHelpers(t *testing.T) {
	needSpawnCheck(t)
	withGit(t, func(t *testing.T, s *sandbox) {
		s.gateway.cli(t, "unlock", s.name)
		s.seedRepository(t)
		s.works(t, `git clone -q .remote "$TMPDIR/up"; git remote add up "$TMPDIR/up"
			git -C "$TMPDIR/up" commit -q --allow-empty -m Upstream
			git -c protocol.file.allow=always submodule -q add "$TMPDIR/up" sub
			tar -czf a.tgz .gitignore; gzip -k .gitignore`)
		s.gateway.cli(t, "lock", s.name)
		for script, want := range map[string]string{
			"git fetch -q up && git log -1 --format=%s up/main": "Upstream",
			"git ls-remote origin":                              "refs/heads/main",
			"git remote show origin":                            "HEAD branch: main",
			"git status --short; git diff; git stash list":      "a.tgz",
			"git submodule status":                              "sub",
			"git fsck && echo sound":                            "sound",
			"tar -tzf a.tgz":                                    ".gitignore",
			"zcat .gitignore.gz | awk '{print $1}' | egrep rem": ".remote",
			"find . -name .gitignore | head -1; which git":      "bin/git",
			"echo 'cat .gitignore' | sh":                        ".remote",
		} {
			r := s.bash(t, script).ok(t)
			contains(t, script, r.Output, want)
			lacks(t, "stderr of "+script, r.Error, "denied by")
		}
	}, spawnCheckRequired, "policy: {locked: [read-only]}")
}
