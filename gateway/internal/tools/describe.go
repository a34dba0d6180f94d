package tools

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sandgate/sandgate/gateway/internal/sandbox"
	"github.com/sandgate/sandgate/internal/config"
)

// where tells a model which machine a tool works on.
func where(s *sandbox.Sandbox) string {
	place := s.Spec().Place()
	if _, runner, _ := s.Link.State(); runner != nil {
		place += fmt.Sprintf(", %.20s, shell %.20s", runner.Info.Platform, runner.Info.Shell)
	}
	return fmt.Sprintf("the sandbox %q (%s)", s.Name, place)
}

func workingDir(s *sandbox.Sandbox) string {
	return cmp.Or(s.Status().WorkingDir, "the container's working directory")
}

func describeLock(s *sandbox.Sandbox) string {
	lock := s.Lock.State()
	text := "The merge lock is " + lock.State
	if !lock.Until.IsZero() {
		text += " until " + lock.Until.UTC().Format(time.RFC3339)
	}
	if s.Spec().LogOnly() {
		return text + ", but is not enforced."
	}
	rules, _ := s.Policy("")
	return text + ", and only the operator can change that.\n" + rules.Describe()
}

func describeBash(a Access) string {
	s := a.Sandbox
	timeout := fmt.Sprintf("%.0f seconds unless you give a timeout", defaultTimeout.Seconds())
	if limit := s.Spec().MaxTimeout; limit > 0 {
		timeout = fmt.Sprintf("%v seconds, or the timeout that you give, up to %v", min(limit, defaultTimeout).Seconds(), limit.Seconds())
	}
	return fmt.Sprintf(`Runs a shell script in %s.
Each call is a fresh shell that starts in %s: files last, but cd and variables do not.
Calls that name the same session do keep their directory and exported variables, and run one at a time.
There is no terminal, editor or pager. A command is killed after %s.
Of stdout and stderr, you get up to %d characters each, from the head and the tail.
%s%s%s`, where(s), workingDir(s), timeout, a.limits().MaxOutputChars, describeJobs(a), describeNetwork(s), describeLock(s))
}

func describeEditor(a Access) string {
	s := a.Sandbox
	writable := append(append([]string{workingDir(s), "the temp directory"}, s.Spec().Writable...), s.Spec().EditorWritable...)
	return fmt.Sprintf(`Views, creates and edits text files in %s. Paths are absolute.
view shows a file with numbered lines, two levels of a directory, or a PNG, JPEG, GIF or WebP image of up to 3 MiB. create makes a new file and its parents, and never overwrites.
str_replace replaces the one match of old_str. insert adds new_str after a line.
An edit changes nothing else, and keeps the file's line endings. Files up to 32 MiB can be edited, and only under: %s.
The policy that %s describes applies here too.`, where(s), strings.Join(writable, ", "), toolBash)
}

func describeCode(a Access) string {
	return fmt.Sprintf(`Runs source code with an interpreter that is installed in %s, such as python3, node or bash. The code needs no quoting.
Each call is a fresh process that starts in %s, can import from there, and has no input. Print what you want to see.
The timeout, the output limit and the policy that %s describes apply here too.`, where(a.Sandbox), workingDir(a.Sandbox), toolBash)
}

// describeJobs is for the description of the tool that starts them.
func describeJobs(a Access) string {
	timeout := a.limits().JobTimeout
	if limit := a.Sandbox.Spec().MaxTimeout; limit > 0 {
		timeout = min(timeout, limit)
	}
	return fmt.Sprintf("For a server, or work that may take a minute or more, set background and add no &: you get a job for %s and %s, whose default timeout is %v seconds.\n", toolJobOutput, toolJobStop, timeout.Seconds())
}

func describeJobOutput(a Access) string {
	return fmt.Sprintf(`Reads what a job has written since the last read, and tells whether it still runs or how it ended. %s with background starts a job.
It waits for new output or the job's end: %v seconds unless you give wait, and %v at most.
A read has up to %d characters of each stream, and the rest comes with the next. A finished job stays readable for an hour.`,
		toolBash, defaultJobWait.Seconds(), maxJobWait.Seconds(), a.limits().MaxOutputChars)
}

func describeJobStop(Access) string {
	return "Ends a job and every process that it started, also those that outlived it. It then answers as " + toolJobOutput + " does."
}

// describeNetwork tells a model what it can reach through the gateway, in whole lines.
func describeNetwork(s *sandbox.Sandbox) (text string) {
	var repositories []string
	for _, f := range s.Spec().Forges {
		for _, glob := range f.Repositories {
			repositories = append(repositories, f.URL+"/"+glob)
		}
	}
	if len(repositories) > 0 {
		text += "git and gh reach these repositories through the gateway, with no login or token: " + strings.Join(repositories, ", ") + ".\n" + describePullRequests(s.Spec().Forges)
	}
	for _, c := range s.Spec().APIs {
		text += "Call the " + c.Name + " API at $" + c.URLVar + ", where the gateway adds the token. Its routes: " + strings.Join(c.Allow, ", ") + ".\n"
	}
	if allowed := s.Spec().AllowHosts; len(allowed) > 0 {
		text += "The proxy variables are set, and the proxy reaches only these hosts and package registries: " + strings.Join(allowed, ", ") +
			". For any other it answers 403, until the operator adds it to allow_hosts.\n"
	}
	return text
}

// describePullRequests tells a model about sandgate-pr, in whole lines.
func describePullRequests(forges []config.Forge) string {
	if !slices.ContainsFunc(forges, func(f config.Forge) bool { return f.Kind != config.GitLab }) {
		return "sandgate-pr and merging are not supported on GitLab: open a merge request with `git push -o merge_request.create`.\n"
	}
	const text = "For a branch that you have pushed, `sandgate-pr create --title T --body B` opens a pull request, and `sandgate-pr status` shows its checks and review comments. "
	if !slices.ContainsFunc(forges, func(f config.Forge) bool { return f.Merge != nil }) {
		return text + "A person merges it.\n"
	}
	return text + "Add `--wait 10m`, with a longer timeout or in the background, to wait for them. `sandgate-pr merge` merges once they pass, and otherwise says what is missing.\n"
}
