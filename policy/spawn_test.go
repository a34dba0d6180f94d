package policy_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/policy"
	"github.com/sandgate/sandgate/policy/internal/policytest"
)

// process reads "[@CWD] [NAME=VALUE] [FILE:]ARGV0 ARGS", in which "·" is a space within a word.
func process(text string) policy.Process {
	p := policy.Process{Cwd: "/workspace", Env: []string{"PATH=/usr/bin", "HOME=/home/agent", "GIT_EXEC_PATH=/usr/lib/git-core"}}
	for word := range strings.FieldsSeq(strings.ReplaceAll(text, "$T", policytest.Scope().TempDir)) {
		switch word = strings.ReplaceAll(word, "·", " "); {
		case p.Argv != nil:
			p.Argv = append(p.Argv, word)
		case word[0] == '@':
			p.Cwd = word[1:]
		case strings.Contains(word, "="):
			p.Env = append(p.Env, word)
		default:
			file, name, found := strings.Cut(word, ":")
			if !found {
				name = file
			}
			if p.Path, p.Argv = file, []string{name}; file[0] != '/' {
				p.Path = "/usr/bin/" + file
			}
		}
	}
	return p
}

// expectSpawns judges lines of "OUTCOME PROCESS < PARENT < GRANDPARENT".
func expectSpawns(t *testing.T, set *policy.Set, table string) {
	t.Helper()
	for line := range strings.Lines(strings.TrimSpace(table)) {
		want, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		if want == "" {
			continue
		}
		var chain []policy.Process
		for part := range strings.SplitSeq(text+" < bash", " < ") {
			chain = append(chain, process(part))
		}
		asked := 0
		v := set.Spawn(policytest.Scope(), chain[0], func() []policy.Process { asked++; return chain[1:] })
		if got := policytest.Outcome(v); got != want || asked > 1 {
			t.Errorf("%s: got %s after asking for parents %d times, want %s", text, got, asked, want)
		}
	}
}

func TestSpawnWhileLocked(t *testing.T) {
	expectSpawns(t, policytest.Compile(t, "merge-locked", policy.Config{}), `
		forbid_git_push git push origin topic < make
		forbid_git_push git:g push origin topic
		forbid_git_push /workspace/g:git push origin topic
		forbid_git_push git:git-receive-pack /srv/r.git < dash:sh -c x < /workspace/g:g up
		forbid_git_push ssh host git-receive-pack·'r.git' < /workspace/g:g up
		forbid_git_push git remote-https origin https://host/r < /workspace/g:g push
		forbid_git_push git send-pack --stateless-rpc https://host/r --stdin < git-remote-https origin < python3 x.py
		forbid_git_push ssh host cd·app·&&·git·push
		forbid_destructive_remove busybox:rm -rf /usr
		forbid_destructive_remove busybox busybox rm -rf /usr
		forbid_destructive_remove rm:ls -rf /usr
		forbid_gh_pr_merge gh pr merge 3 < make
		forbid_git_merge /lib64/ld-linux-x86-64.so.2 --library-path /lib /usr/bin/git merge topic
		allow /lib64/ld-linux-x86-64.so.2 --verify /usr/bin/git
		allow @$T/a openssl genrsa -out key.pem < make
		allow chmod 777 $T/a < make
		allow dash:sh -c if·false;·then·git·push;·fi
		allow dash:sh -c ((("
		allow ssh host (((
		allow git update-ref --stdin
		allow git:git-upload-pack /srv/r.git < dash:sh -c x < git fetch
		allow ssh host git-upload-pack·'r.git' < git fetch
		allow git remote-https origin https://host/r < git fetch origin push
		allow ssh host hg·-R·'a·b' < hg push

		allow git merge --ff-only FETCH_HEAD < git pull --ff-only
		allow git merge --ff-only FETCH_HEAD < git:g pull --ff-only
		allow git merge --ff-only refs/remotes/origin/x < gh pr checkout 3
		allow git merge-resolve a -- b c < git cherry-pick -s resolve x
		allow git checkout -f -q -B main origin/main < git submodule--helper add
		forbid_git_merge git merge topic < git pull --ff-only
		forbid_git_merge git merge --ff-only FETCH_HEAD < git commit
		forbid_git_merge git merge --ff-only FETCH_HEAD < dash:sh hook < git pull --ff-only
		forbid_git_merge git merge topic < git rebase --exec x HEAD~1

		allow @/home/agent/go/pkg/mod/cache/vcs/1 git fetch -f origin refs/heads/*:refs/heads/*
		allow git --git-dir=/home/agent/cache branch -f main x
		forbid_git_move_main git fetch -f origin refs/heads/*:refs/heads/*
		forbid_git_merge @/srv git -C /workspace merge topic
		forbid_git_merge @/srv GIT_DIR=/workspace/.git git merge topic
		forbid_git_push @/home/agent/other git push origin topic

		allow @$T/a git push origin main
		allow @$T/a git:git-receive-pack $T/b < @$T/a git push origin main
		allow git:git-receive-pack $T/b < git --git-dir=$T/a push $T/b main
		allow @$T/b GIT_QUARANTINE_PATH=x git unpack-objects < git:git-receive-pack $T/b < @$T/a git push origin main
		forbid_git_push @/srv/r GIT_QUARANTINE_PATH=x git unpack-objects < git:git-receive-pack $T/link < @$T/a git push origin main
		forbid_git_push @$T/a git:git-receive-pack /srv/r.git < @$T/a git push origin main
		forbid_git_push @$T/a git:git-receive-pack ../../r.git < @$T/a git push origin main
		forbid_git_push git:git-receive-pack $T/b < /workspace/g:g push origin main
		forbid_git_push @$T/a ssh host git-receive-pack·'$T/b' < @$T/a git push origin main
		forbid_git_push @$T/a ssh host other·'r.git' < @$T/a git push origin main
		forbid_git_push @$T/a git remote-https origin https://host/r < @$T/a git push origin main
		forbid_git_push @$T/a git push git://host/r main
		forbid_git_push @$T/a git push --receive-pack=other origin main`)
}

func TestSpawnWhileUnlocked(t *testing.T) {
	expectSpawns(t, policytest.Compile(t, "merge-unlocked", policy.Config{}), `
		allow git:git-receive-pack /srv/r.git < dash:sh -c x < git push origin topic
		allow ssh host git-receive-pack·'r.git' < git -C app push origin topic
		allow git send-pack --stateless-rpc https://host/r --stdin < git-remote-https origin < git remote-https origin < git push origin topic
		forbid_git_push_main git push origin HEAD:main < git push origin topic
		forbid_git_push_main git:git-receive-pack /srv/r.git < dash:sh -c x < /workspace/g:g push origin main < git push origin topic
		forbid_git_push_main ssh host git-receive-pack·'r.git' < /workspace/g:g push origin main
		forbid_git_push_main @$T/a git remote-https origin https://host/r < @$T/a git push origin main
		forbid_git_push_bare git:git-receive-pack /srv/r.git < python3 x.py`)
}

func TestSpawnUnderReadOnly(t *testing.T) {
	expectSpawns(t, policytest.Compile(t, "read-only", policy.Config{}), `
		allow bash /dev/fd/3
		allow busybox:ls -l
		allow which.debianutils:which git
		allow git log
		allow less < git log
		allow gzip -d < tar -tzf a.tgz
		allow git:git-upload-pack /srv/r.git < dash:sh -c x < git fetch
		allow ssh host git-upload-pack·'r.git' < git fetch
		allow git-remote-http:/usr/lib/git-core/git-remote-https origin < git remote-https origin < git fetch
		allow git pack-refs --all < git gc --auto
		default_deny git gc
		default_deny git commit < git fetch
		default_deny touch x < git log
		default_deny gzip -d a.gz < tar -tzf a.tgz
		default_deny busybox:touch x
		default_deny touch:ls x
		default_deny /workspace/ls:./ls`)
}

func TestSpawnUnderAnOperatorsRules(t *testing.T) {
	expectSpawns(t, policytest.Compile(t, "merge-locked", policy.Config{Sources: []policy.Source{{Name: "team.cedar", Text: `
		@id("by_parent") forbid (principal, action == Action::"shell:spawn", resource)
		when { context.program == "curl" && context.parents.containsAny(["npm", "install.sh"]) };
		@id("by_path") forbid (principal, action == Action::"shell:spawn", resource)
		when { context.program_path == "/usr/bin/wget" };`}}}), `
		by_parent curl x < dash:sh -c x < node:npm·exec·a/b
		by_parent curl x < dash:/bin/sh ./install.sh
		allow curl x < make
		by_path wget x`)
}

func TestSpawnLeavesParentsUnread(t *testing.T) {
	set := policytest.Compile(t, "merge-locked", policy.Config{})
	for _, p := range []policy.Process{process("cc -c a.c"), process("dash:sh -c x"), process("git status"), {}, {Path: "/bin/ls"}} {
		v := set.Spawn(policytest.Scope(), p, func() []policy.Process {
			t.Errorf("%q asked for its parents", p.Argv)
			return nil
		})
		if !v.Allowed {
			t.Errorf("%q: denied by %s", p.Argv, v.Rule)
		}
	}
}

func TestWhatAScriptLeavesToTheSpawnCheck(t *testing.T) {
	set := policytest.Compile(t, "merge-locked", policy.Config{})
	sc := policytest.Scope()
	sc.SpawnCheck = true
	for script, want := range map[string]string{
		`git $X`:                                    "allow",
		`cd "$TMPDIR/a" && git push origin main`:    "allow",
		`cd "$TMPDIR/a" && git push host:r main`:    "forbid_git_push",
		`git push origin main`:                      "forbid_git_push",
		`git update-ref --stdin <refs`:              "forbid_unknown_word",
		`gh api graphql -F query=@mutation.graphql`: "forbid_unknown_word",
	} {
		if got := policytest.Outcome(set.Script(sc, policy.Script{Text: script})); got != want {
			t.Errorf("%s: got %s, want %s", script, got, want)
		}
	}
}

func BenchmarkSpawn(b *testing.B) {
	set := policytest.Compile(b, "merge-locked", policy.Config{})
	for name, text := range map[string]string{
		"true": "true",
		"cc":   "x86_64-linux-gnu-gcc-12:cc -O2 -Wall -Iinclude -DNDEBUG -c src/a.c -o build/a.o",
		"sh":   "dash:/bin/sh -c cd·src·&&·make·all",
		"git":  "git rev-parse HEAD",
	} {
		p := process(text)
		p.Env = slices.Repeat(p.Env, 10)
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if v := set.Spawn(policytest.Scope(), p, nil); !v.Allowed {
					b.Fatal(v.Reason)
				}
			}
		})
	}
}

func TestSpawnSeesRemovalsThroughWrappers(t *testing.T) {
	expectSpawns(t, policytest.Compile(t, "merge-locked", policy.Config{}), `
		forbid_destructive_remove find /home/agent -type f -exec rm {} +
		forbid_destructive_remove find /home/agent -type f -exec env nice busybox rm {} +
		forbid_destructive_remove find /home/agent -type f -exec sh -c rm·"$@" sh {} +
		forbid_destructive_remove rm -rf /home/agent/.ssh
		forbid_destructive_remove rm -rf ./.git < find . -name .git -exec rm -rf {} +
		allow find /home/agent -name x -exec env rm {} +
		allow find /home/agent -exec sh -c false·&&·git·push ;
		allow git merge --continue
	`)
}

func TestSpawnFindsThePushAboveAWrapper(t *testing.T) {
	expectSpawns(t, policytest.Compile(t, "merge-unlocked", policy.Config{}), `
		allow ssh host git-receive-pack·'r.git' < flock lock ssh < git push origin topic
		forbid_git_push_bare ssh host git-receive-pack·'r.git' < flock lock ssh < make
	`)
}
