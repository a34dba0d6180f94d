package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
	"github.com/sandgate/sandgate/internal/wire"
)

// A project is a repository on a real Gitea, whose merges need its reviewer and its CI.
type project struct {
	url, api          string
	bot, reviewer, ci rig.GiteaAccount
	// setup gives the sandbox box the repository, under the pull-request policy.
	setup setup
}

func newProject(t *testing.T) project {
	t.Helper()
	site := rig.SharedGitea(t)
	p := project{bot: site.NewAccount(t, "gateway"), reviewer: site.NewAccount(t, "reviewer"), ci: site.NewAccount(t, "ci")}
	name := p.reviewer.NewRepository(t, "app", p.bot, p.ci)
	p.url, p.api = site.URL+"/"+name, "/repos/"+name
	p.setup = setup{env: []string{"FORGE_TOKEN=" + p.bot.Token}, settings: []string{
		"policy: {locked: [pull-request], unlocked: [pull-request]}",
		fmt.Sprintf("forges: [{url: %q, kind: gitea, token_env: FORGE_TOKEN, repositories: [%s], sandboxes: [box], merge: {checks: [ci/test], reviewers: [%s]}}]",
			site.URL, name, p.reviewer.Name),
	}}
	return p
}

// review has the reviewer judge the head of the first pull request, with a comment on add.sh if one is given.
func (p project) review(t *testing.T, event, body, comment string) {
	t.Helper()
	review := input{"event": event, "body": body, "commit_id": p.head(t)}
	if comment != "" {
		review["comments"] = []input{{"path": "add.sh", "new_position": 1, "body": comment}}
	}
	text, err := json.Marshal(review)
	noError(t, err)
	p.reviewer.API(t, "POST "+p.api+"/pulls/1/reviews", string(text), nil)
}

func (p project) head(t *testing.T) string {
	t.Helper()
	var pull struct{ Head struct{ SHA string } }
	p.ci.API(t, "GET "+p.api+"/pulls/1", "", &pull)
	return pull.Head.SHA
}

func (p project) report(t *testing.T, state string) {
	t.Helper()
	p.ci.API(t, "POST "+p.api+"/statuses/"+p.head(t), fmt.Sprintf(`{"context": "ci/test", "state": %q, "description": "2 + 3"}`, state), nil)
}

// TestGuidePullRequests has a Strands agent type the guide's commands. The container has no network, and no operator acts.
func TestGuidePullRequests(t *testing.T) {
	t.Parallel()
	s, p := onDocker(t), newProject(t)
	// The two waits differ, so that the record tells which of them the agent is in.
	const awaitReview, awaitApproval = "status --wait 100s", "status --wait 110s"
	guide := readPage(t, "../docs/pull-requests.md").with(t, "https://git.example", rig.SharedGitea(t).URL,
		"https://github.com/acme/app/pull/", p.url+"/pulls/", "acme/app", strings.TrimPrefix(p.api, "/repos/"),
		"maintainer", p.reviewer.Name, "[test]", "[ci/test]", "checks: test", "checks: ci/test",
		"status --wait 90s\n", awaitReview+"\n", "status --wait 90s", awaitApproval)
	settings, _, _ := strings.Cut(guide.blocks("yaml")[0], "\nsandboxes:")
	p.setup.settings = []string{settings}
	agent := serveWaysWith(t, s, p.setup).dockerDoor.sdk(t)
	equal(t, "the container's routes", s.sh(t, "tail -n +2 /proc/net/route"), "")

	type turn struct{ command, shown string }
	turns := []turn{{"git clone " + p.url + ".git .", "Cloning"}}
	for command, shown := range transcript(strings.Join(guide.blocks("console"), "")) {
		turns = append(turns, turn{command, shown})
	}
	turns = append(turns, turn{"git push origin HEAD:main", "denied by forbid_git_push_main"},
		turn{"git switch main && git pull && echo sum $(sh add.sh 2 3)", "sum 5"})
	call := sdkCall{Method: "agent"}
	for _, turn := range turns {
		call.Steps = append(call.Steps, sdkStep{"sandbox_shell", input{"command": turn.command}})
	}
	noError(t, agent.calls.Encode(call))

	// The reviewer and CI act on the forge alone, each time that the agent waits for them.
	agentRuns := func(command string) {
		eventually(t, "the agent runs "+command, func() bool { return strings.Contains(s.gateway.recordText(), command) })
	}
	agentRuns(awaitReview)
	p.review(t, "REQUEST_CHANGES", "Nearly.", "This subtracts.")
	agentRuns(awaitApproval)
	approved := p.head(t)
	p.report(t, "success")
	p.review(t, "APPROVED", "Thanks.", "")

	answer := agent.next(t)
	if len(answer.Value.Seen) != len(turns) {
		t.Fatalf("the agent ended with %+v, want %d results", answer, len(turns))
	}
	for i, turn := range turns {
		t.Logf("$ %s\n%s", turn.command, answer.Value.Seen[i])
		for line := range strings.Lines(turn.shown) {
			if !regexp.MustCompile(shownPattern(line)).MatchString(answer.Value.Seen[i]) {
				t.Errorf("%s did not print the line\n%s", turn.command, line)
			}
		}
	}
	_, onMain := p.reviewer.Try(t, "GET "+p.api+"/raw/add.sh?ref=main", "")
	equal(t, "add.sh on main", onMain, "expr $1 + $2\n")
	equal(t, "the merges in the record", len(s.gateway.recordLines(t, recordLine{Event: "merge", Op: "merged"})), 1)
	contains(t, "the evidence", s.gateway.recordText(), `"commit":"`+approved, `"checks":["ci/test"]`, `"reviewers":["`+p.reviewer.Name)
	equal(t, "the operator's calls", len(s.gateway.recordLines(t, recordLine{Client: "operator"})), 0)
}

func TestPRCommandSaysWhatToDoNext(t *testing.T) {
	t.Parallel()
	s, p := onLocal(t), newProject(t)
	p.setup.sandboxes = []*sandbox{s}
	serve(t, p.setup)
	expect := func(script string, code int, parts ...string) string {
		t.Helper()
		r := s.bash(t, script)
		equal(t, script+": the exit code", r.ExitCode, code)
		contains(t, script, r.Output+r.Error, parts...)
		return r.Output
	}
	expect("sandgate-pr status", 1, "not a git repository", "--remote URL")
	expect("git clone -q "+p.url+" . && git switch -qc local origin/main && echo 1 >add.sh && git add . && git commit -qm One", 0)
	for script, cause := range map[string]string{
		"": "name a command", "close": "not a command", "create": "needs a --title", "create --title A B": `argument "B"`,
		"merge 0": "not the number", "merge 1 2": `argument "2"`, "merge --auto": "-auto", "status --wait 30": "such as 90s",
	} {
		expect("sandgate-pr "+script, 2, cause, "--help")
	}
	expect("sandgate-pr merge --help", 0, "sandgate-pr create --title")
	expect("sandgate-pr create --title One", 1, `"local" has not been pushed`, "git push -u origin HEAD")
	expect("git push -qu origin HEAD:topic && sandgate-pr merge", 1, `"topic" has no pull request`, "sandgate-pr create")
	expect("head -c 2000000 /dev/zero | sandgate-pr create --title One --body-file -", 1, "shorten the body")
	equal(t, "the output", expect(`echo 'Said "so".' | sandgate-pr create --title One --body-file -`, 0), p.url+"/pulls/1\n")
	var pull struct{ Body string }
	p.ci.API(t, "GET "+p.api+"/pulls/1", "", &pull)
	contains(t, "the body", pull.Body, `Said "so".`)
	expect("sandgate-pr create --title One", 1, "already has a pull request")
	expect("sandgate-pr status --wait 10ms", 1, "pending checks:", "may not merge yet")

	const comment = "\x1b[2Jred\u202e\u009b\r\n\tpassed"
	p.review(t, "COMMENT", "See.", comment)
	p.report(t, "failure")
	expect("sandgate-pr status --wait", 1, "failed  ci/test (failure, required) 2 + 3", `    | \x1b[2Jred\u202e\u009b`+"\n    | \tpassed\n")
	var status wire.PullStatus
	noError(t, json.Unmarshal([]byte(expect("cd / && sandgate-pr status --json 1 --remote "+p.url, 1, `\u001b[2Jred\u202e\u009b`)), &status))
	equal(t, "the comment", status.Reviews[0].Comments[0].Body, comment)

	expect("git commit -q --allow-empty -m Two && sandgate-pr merge", 126, "commits that are not pushed", "merge_gates_open")
	// A branch that only starts from another is not that branch.
	expect("git switch -qc next origin/topic && sandgate-pr merge", 1, `"next" has not been pushed`)
	expect("git switch -q --detach && sandgate-pr status", 1, "on no branch", "number")
	expect("git remote rename origin a && git remote add b "+p.url+"-other && sandgate-pr status 1", 1, "several remotes (a, b)", "--remote")
	expect("sandgate-pr status '#1' --remote a", 1, "Gates:")
	expect("sandgate-pr status 1 --remote b", 1, "not listed")
	expect("sandgate-pr status 1 --remote c", 1, `no remote "c"`)
}

// The gateway refuses GitLab before it contacts it, so that answer shows that the command ran and reached the gateway.
func TestPRCommandIsOnThePath(t *testing.T) {
	t.Parallel()
	with := func(k kind, setting string) kind {
		return func(t testing.TB) *sandbox {
			s := k(t)
			s.settings = append(s.settings, setting)
			return s
		}
	}
	readOnly := func(t testing.TB) *sandbox {
		dir := rig.Dir(t)
		build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", filepath.Join(dir, "sandgate-runner"), "../cmd/sandgate-runner")
		build.Env = append(build.Environ(), "CGO_ENABLED=0")
		equal(t, "the build", finish(t, build), outcome{})
		return inContainer(t, rig.Busybox, "--read-only", "--user", "1000", "--tmpfs", "/tmp:noexec", "-v", dir+"/sandgate-runner:/opt/sandgate-runner:ro")
	}
	loginResetsPath := func(t testing.TB) *sandbox {
		s := onSSH(t)
		writeFile(t, s.sshd.User.Home+"/.profile", "export PATH=/usr/bin:/bin PROFILE=read\n")
		return s
	}
	for name, k := range map[string]kind{
		"busybox": onBusybox, "local": with(onLocal, "env: [PATH=/usr/bin:/bin]"), "login": loginResetsPath,
		"runner_path": with(readOnly, "runner_path: /opt/sandgate-runner"), "writable": with(loginResetsPath, "writable: [/var/tmp]"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, forge := k(t), rig.NewForge(t)
			w := serveWaysWith(t, s, setup{env: []string{"FORGE_TOKEN=" + forge.Token}, settings: []string{fmt.Sprintf(
				"forges: [{url: %q, kind: gitlab, token_env: FORGE_TOKEN, repositories: [acme/app], sandboxes: [box]}]", forge.URL)}})
			argv := []string{"sandgate-pr", "status", "1", "--remote", forge.URL + "/acme/app.git"}
			const answer = "merging is not supported on GitLab"
			for _, door := range s.doorClients(t, w) {
				contains(t, "the answer at "+door.name, door.run(t, doorCall{script: strings.Join(argv, " ")}), answer)
			}
			contains(t, "the answer with no shell", finish(t, w.dockerDoor.command(t, "docker", append([]string{"exec", s.name}, argv...)...)).stderr, answer)
			if s.sshd != nil {
				equal(t, "the profile's variable", s.sh(t, "echo $PROFILE"), "read\n")
				noError(t, os.RemoveAll(filepath.Dir(s.sh(t, `printf %s "${SANDGATE_PR_SOCKET:?}"`))))
				contains(t, "the answer after a cleaner has emptied /tmp", s.bash(t, strings.Join(argv, " ")).Error, answer)
			}
		})
	}
}

func TestPRCommandIsDescribed(t *testing.T) {
	t.Parallel()
	described := func(s *sandbox) string {
		tools, err := s.mcpOverHTTP(t).ListTools(t.Context(), nil)
		noError(t, err)
		return tools.Tools[0].Description
	}
	s, p := onLocal(t), newProject(t)
	p.setup.sandboxes = []*sandbox{s}
	serve(t, p.setup)
	contains(t, "the description", described(s), "sandgate-pr create", "sandgate-pr status", "sandgate-pr merge")

	s = start(t, onLocal(t))
	lacks(t, "the description with no forge", described(s), "sandgate-pr")
	equal(t, "the exit code with no forge", s.bash(t, "sandgate-pr --help").ExitCode, 127)
}
