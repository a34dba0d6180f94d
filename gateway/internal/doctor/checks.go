package doctor

import (
	"context"
	"fmt"
	"go/version"
	"net/http"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/gateway/egress"
	"github.com/sandgate/sandgate/gateway/internal/sandbox"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/wire"
)

// oldestGit is the first release that reads GIT_CONFIG_SYSTEM.
const oldestGit = "2.32"

const useTheGate = " Give the gateway a token under forges, and git and gh need none in the sandbox."

// exposureChecks has, in Detail, what goes before the list of places.
var exposureChecks = []Check{
	{string(wire.WithheldVariable), CheckWarning, "commands do not inherit these, but can read them from other processes", "Take them out of the container's environment or the user's profile."},
	{string(wire.PassedVariable), CheckFailed, "commands get credentials", "Take them out of pass_env and env." + useTheGate},
	{string(wire.PrivateKey), CheckFailed, "commands can read private keys", "Remove them, or run the sandbox as a user who has none." + useTheGate},
	{string(wire.AgentSocket), CheckFailed, "commands can use an SSH agent", "Stop the agent, or do not forward or mount its socket."},
	{string(wire.CredentialFile), CheckFailed, "commands can read stored logins", "Remove the files, and revoke what they held." + useTheGate},
	{string(wire.CredentialHelper), CheckWarning, "git has a credential helper, which may hold a login", "Empty the helper's store, and unset credential.helper."},
	{string(wire.GitSetting), CheckFailed, "git's settings hold a token", "Remove it with `git remote set-url` or `git config --unset`, and revoke it." + useTheGate},
	{string(wire.DockerSocket), CheckFailed, "commands can open a container engine's socket, and so leave the sandbox", "Do not mount the socket, or take the sandbox's user out of the group that owns it."},
	{string(wire.ServiceAccount), CheckWarning, "commands can act in the cluster as the Pod's service account", "Set automountServiceAccountToken: false in the Pod."},
	{string(wire.DockerHost), CheckWarning, "commands are pointed at a container engine", "Unset the variable, unless that engine can reach no credentials and not the gateway's machine."},
}

func checkExposures(exposures []wire.Exposure) (checks []Check) {
	for _, check := range exposureChecks {
		var places []string
		for _, e := range exposures {
			if string(e.Kind) == check.Name && len(places) < wire.MaxExposures {
				places = append(places, e.Where)
			}
		}
		if len(places) > 0 {
			check.Detail += ": " + strings.Join(places, ", ")
			checks = append(checks, check)
		}
	}
	if len(checks) == 0 {
		return []Check{{"credentials", CheckOK, "no credentials or engine socket in the usual places", ""}}
	}
	return checks
}

func checkLimitations(info wire.Info) (checks []Check) {
	const maxWarnings = 20
	for _, warning := range info.Warnings[:min(len(info.Warnings), maxWarnings)] {
		// The spawn check has a line of its own.
		if info.NoSpawnCheck == "" || !strings.HasSuffix(warning, info.NoSpawnCheck) {
			checks = append(checks, Check{"limitation", CheckWarning, warning, "Correct that in the sandbox. The runner looks again when it next starts."})
		}
	}
	return checks
}

func checkProtections(s *sandbox.Sandbox, info wire.Info) []Check {
	p := s.Spec().Protections(info)
	spawn := Check{"spawn_check", CheckOK, "each program is judged as it starts", ""}
	switch p.SpawnCheck {
	case "off":
		spawn = Check{spawn.Name, CheckWarning, "it is off, so programs that a script starts are not judged", "Set spawn_check: auto."}
	case "unavailable":
		spawn = Check{spawn.Name, CheckWarning, "it cannot work here: " + p.SpawnCheckError, "Use a Linux sandbox whose seccomp profile lets a process install a filter and read its children's memory."}
	}
	writes := Check{"write_confinement", CheckOK, "the kernel holds writes to the workspace, temp and writable", ""}
	if !p.WriteConfinement && p.Isolation == "" {
		writes = Check{writes.Name, CheckSkipped, "not asked for: commands write wherever their user can", "To confine them, list a directory under writable."}
	}
	checks := []Check{spawn, writes}
	if p.Isolation != "" {
		checks = append(checks, Check{"isolation", CheckOK, p.Isolation, ""})
	} else if s.Spec().Local != nil {
		checks = append(checks, Check{"isolation", CheckWarning, "commands have all the rights of the gateway's user, and can read its tokens", "Remove local.unconfined, or use a docker or ssh sandbox."})
	}
	return checks
}

func checkPolicy(s *sandbox.Sandbox) Check {
	if s.Spec().LogOnly() {
		return Check{"policy", CheckWarning, "the mode is log_only, so what the policy denies still runs", "Set policy.mode: enforce."}
	}
	return Check{"policy", CheckOK, "enforced, and " + s.Lock.State().State, ""}
}

func checkGit(s *sandbox.Sandbox, probe wire.Probe) Check {
	const name = "git"
	needed, install := len(s.Spec().Forges) > 0, "Install git "+oldestGit+" or later in the sandbox."
	// Git numbers its releases as Go does.
	old := version.Compare("go"+probe.GitVersion, "go"+oldestGit) < 0
	switch {
	case probe.GitError != "":
		return Check{name, CheckWarning, "its version is unknown: " + probe.GitError, "See that `git version` works in the sandbox."}
	case probe.GitVersion == "" && needed:
		return Check{name, CheckWarning, "the sandbox has forges but no git", install}
	case probe.GitVersion == "":
		return Check{name, CheckSkipped, "not installed", ""}
	case old && needed:
		return Check{name, CheckFailed, probe.GitVersion + " is too old to find the git gate", install}
	case old:
		return Check{name, CheckWarning, probe.GitVersion + " is too old to get a default identity or to find the git gate", install}
	case probe.RepositoryError != "":
		return Check{name, CheckFailed, "it does not work in the workspace: " + probe.RepositoryError, "Run `git status` in the sandbox to see why. If .git is a file, the sandbox must see the directory that it names; after moving a worktree, run `git worktree repair`."}
	}
	return Check{name, CheckOK, probe.GitVersion, ""}
}

func checkGitNeeds(probe wire.Probe) []Check {
	if len(probe.GitMissing) == 0 {
		return nil
	}
	return []Check{{"git_needs", CheckWarning, "git's settings name what the sandbox lacks: " + strings.Join(probe.GitMissing, ", "),
		"Install it in the sandbox. For a local one, put a program on the gateway's PATH, or list its path under local.readable."}}
}

func checkDefaultBranch(s *sandbox.Sandbox, probe wire.Probe) []Check {
	if probe.DefaultBranch == "" || s.Spec().Policy.Protects(probe.DefaultBranch) {
		return nil
	}
	return []Check{{"default_branch", CheckWarning, fmt.Sprintf("protected_branches leaves the default branch, %q, open", probe.DefaultBranch),
		"Add it to policy.protected_branches, and run `sandgate reload`."}}
}

func checkForge(ctx context.Context, f config.Forge) Check {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	check := func(outcome Outcome, detail, remedy string) Check {
		return Check{"forge", outcome, f.URL + ": " + detail, remedy}
	}
	renew := "Put a current token in " + f.TokenFile + "."
	if f.TokenEnv != "" {
		renew = "Start the gateway with a current token in " + f.TokenEnv + "."
	}
	if f.App != nil {
		renew = "Put a current private key of the App in " + f.App.KeyFile + "."
		if _, err := f.App.Installation().Key(); err != nil {
			return check(CheckFailed, err.Error(), renew)
		}
	} else if _, err := f.Token(); err != nil {
		return Check{"forge", CheckFailed, err.Error(), renew}
	}
	trial, err := egress.TryToken(ctx, f)
	status := fmt.Sprintf(" (HTTP %d)", trial.Status)
	switch {
	case err != nil:
		return check(CheckFailed, err.Error(), "Check the forge's url, api_url and ca_file, and the gateway's network and HTTPS_PROXY.")
	case trial.Status == http.StatusUnauthorized:
		return check(CheckFailed, "the token is refused"+status, renew)
	case trial.Repository == "" && trial.Status == http.StatusOK:
		return check(CheckOK, "the API accepts the token", "")
	case trial.Repository == "":
		return check(CheckWarning, "the API does not say whether the token is good"+status, "Name one repository in full under repositories, or correct api_url.")
	case trial.Status == http.StatusOK:
		return check(CheckOK, "the token may push to "+trial.Repository, "")
	case trial.Status == http.StatusForbidden && f.Merge != nil:
		return check(CheckFailed, "the token may not push to "+trial.Repository+status+", so it cannot merge either", "Give the token the right to write there, or remove the merge block.")
	case trial.Status == http.StatusForbidden:
		return check(CheckWarning, "the token may not push to "+trial.Repository+status, "If agents are to push, give the token the right to write there.")
	case trial.Status/100 == 3 || slices.Contains([]int{http.StatusNotFound, http.StatusGone}, trial.Status):
		return check(CheckFailed, trial.Repository+" is missing, has moved, or is hidden from the token"+status, "Correct the name under repositories, or give the token access to it.")
	}
	return check(CheckFailed, "the forge failed"+status, "Try again later, and check the forge's url.")
}
