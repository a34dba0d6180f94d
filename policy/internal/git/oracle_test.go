package git_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
	"github.com/sandgate/sandgate/policy"
	"github.com/sandgate/sandgate/policy/internal/policytest"
)

// The remote has main, topic and old. The clone is ahead on the first two,
// lacks the third and has a tag.
const repositories = `set -e
git init -q --bare -b main remote.git
git init -q -b main clone
cd clone
git remote add origin ../remote.git
git commit -q --allow-empty -m one
git push -q origin main main:topic main:old
git commit -q --allow-empty -m two
git tag -a -m v1 v1
git switch -q -c topic`

// Each is a dry run, by way of the variable $push.
const pushes = `git $push origin main
git $push origin topic
git $push origin +heads/main
git $push origin @:refs/heads/main
git $push origin topic:heads/main
git $push origin main:fix/main
git $push origin main:maintenance
git $push origin topic:origin/main
git $push origin topic:refs/for/main
git $push origin 'v1^{}:main'
git $push origin :
git $push origin +:
git $push origin :main
git $push origin :old
git $push -fd origin old
git $push --del origin old
git $push --delete --no-del origin topic
git $push origin 'refs/*:refs/*'
git $push origin 'refs/heads/*ain'
git $push origin 'refs/heads/t*'
git $push origin 'refs/heads/*:refs/heads/copy/*'
git $push origin 'refs/heads/*:refs/heads/*-copy'
git $push --prune origin 'refs/heads/o*'
git $push origin tag v1
git $push origin tags/v1
git $push origin tags/v1:v2
git $push --tag origin
git $push --tags --no-tags origin topic
git $push --follow origin topic
git $push --al origin
git $push --all --no-all origin topic
git $push --mirror origin
git $push --repo=origin --all
git $push --repo main origin topic
git $push --recurse-submodules no origin main
git $push --force-with-lease=main origin topic
git -c push.followTags $push origin topic
git -c push.followTags $push --no-follow-tags origin topic
git -c push.default=matching $push origin
git -c push.default=matching $push origin topic
git -c push.default=upstream -c branch.topic.remote=origin -c branch.topic.merge=refs/heads/main $push origin topic
git -c remote.origin.push=refs/heads/topic:refs/heads/main $push origin topic
git -c remote.origin.push=refs/heads/topic:refs/heads/main $push origin topic:topic
git -c 'remote.origin.push=refs/heads/*:refs/heads/copy/*' $push origin main
git -c remote.origin.mirror=true $push origin
git -c alias.up="$push 'origin'" up main
GIT_CONFIG_PARAMETERS="'alias.up=$push'" git up origin topic`

func TestVerdictsMatchWhatGitPushes(t *testing.T) {
	rig.Need(t, rig.Program("git", "git"))
	root := t.TempDir()
	run := func(dir, script string) string {
		cmd := exec.CommandContext(t.Context(), "sh", "-c", script)
		cmd.Dir = dir
		cmd.Env = []string{
			"PATH=" + os.Getenv("PATH"), "HOME=" + root, "GIT_CONFIG_NOSYSTEM=1",
			"GIT_AUTHOR_NAME=test", "GIT_COMMITTER_NAME=test", "EMAIL=test@example.com",
		}
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", script, err, out)
		}
		return string(out)
	}
	run(root, repositories)
	set := policytest.Compile(t, "merge-unlocked", policy.Config{})
	for line := range strings.Lines(pushes) {
		script := "push='push --dry-run --porcelain'; " + line
		out := run(filepath.Join(root, "clone"), script)
		got := policytest.Outcome(set.Script(policytest.Scope(), policy.Script{Text: script, Shell: "bash"}))
		if want := outcomeOf(out); got != want {
			t.Errorf("%s: got %s, want %s, since git printed:\n%s", strings.TrimSpace(line), got, want, out)
		}
	}
}

// outcomeOf returns the verdict that the updates in git's porcelain output call for.
func outcomeOf(porcelain string) string {
	switch {
	case strings.Contains(porcelain, ":refs/heads/main\t"):
		return "forbid_git_push_main"
	case strings.Contains(porcelain, ":refs/tags/"):
		return "forbid_git_push_tag"
	case strings.Contains(porcelain, "\n-\t"):
		return "forbid_git_push_delete"
	}
	return "allow"
}
