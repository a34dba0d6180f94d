package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/viper"
)

// Flags describe the one sandbox of a gateway that has no configuration file.
// At most one of Workspace, Docker, Pod and SSH is set.
type Flags struct {
	Workspace, Docker, SSH         string
	WorkingDir, User, IdentityFile string
	// Pod is [NAMESPACE/]NAME.
	Pod string
	// Policy names the policies to start with. Lock and unlock swap only the merge policy among them.
	Policy []string
	// Ask names the rules that wait for an operator's answer.
	Ask []string
	// Repos are repositories on GitHub, for the token in GITHUB_TOKEN or GH_TOKEN.
	Repos []string
	// Credentials name presets, such as anthropic.
	Credentials []string
	// Checks and Reviewers open the merge gate for Repos.
	Checks, Reviewers []string
	// Unconfined turns off a local sandbox's isolation.
	Unconfined bool
	AllowHosts []string
	// NoCheckpoints turns off the checkpoints that nobody asks for.
	NoCheckpoints bool
	// CheckpointsMaxSize is checkpoints.max_size.
	CheckpointsMaxSize string
	// Env holds NAME=VALUE entries.
	Env []string
	// Run asks for a gateway that serves one program in the current project, with a state
	// directory and ports of its own. Program is that program, as the user named it.
	Run     bool
	Program string
}

// FromFlags returns a checked configuration with one sandbox and generated
// clients. SANDGATE_* overrides apply, as they do to a file.
func FromFlags(f Flags) (*Config, error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	l := &loader{origins: map[string]origin{
		"policy.locked":                     {name: "--policy"},
		"sandboxes[0].working_dir":          {name: "--working-dir"},
		"sandboxes[0].docker.container":     {name: "--docker"},
		"sandboxes[0].local.unconfined":     {name: "--unconfined"},
		"sandboxes[0].docker.user":          {name: "--user"},
		"sandboxes[0].kubernetes":           {name: "--pod"},
		"sandboxes[0].kubernetes.pod":       {name: "--pod"},
		"sandboxes[0].kubernetes.namespace": {name: "--pod"},
		"sandboxes[0].ssh.host":             {name: "--ssh"},
		"sandboxes[0].ssh.identity_file":    {name: "--identity-file"},
	}}
	s := f.sandbox()
	s.AllowHosts, s.Env = f.AllowHosts, f.Env
	s.Checkpoints.MaxSize = Size(f.CheckpointsMaxSize)
	l.origins["sandboxes[0].checkpoints.max_size"] = origin{name: "--checkpoints-max-size"}
	for i := range s.Env {
		l.origins[fmt.Sprintf("sandboxes[0].env[%d]", i)] = origin{name: "--env"}
	}
	for i := range s.AllowHosts {
		l.origins[fmt.Sprintf("sandboxes[0].allow_hosts[%d]", i)] = origin{name: "--allow-host"}
	}
	if s.Local != nil && f.WorkingDir == "" {
		l.origins["sandboxes[0].working_dir"] = origin{name: "--workspace"}
	}
	c := &Config{Project: f.project(), Run: f.Run, Program: f.Program, Sandboxes: []Sandbox{s}}
	if len(f.Policy) > 0 {
		c.Policy.Locked = slices.Clone(f.Policy)
	}
	if len(f.Repos) > 0 {
		l.origins["forges"] = origin{name: "--repo"}
		c.Forges = []Forge{{URL: "https://github.com", TokenEnv: "GITHUB_TOKEN", Repositories: slices.Clone(f.Repos), Sandboxes: []string{s.Name}}}
		if len(f.Checks)+len(f.Reviewers) > 0 {
			l.origins["forges[0].merge.checks"] = origin{name: "--require-check"}
			l.origins["forges[0].merge.reviewers"] = origin{name: "--reviewer"}
			c.Forges[0].Merge = &Merge{Checks: slices.Clone(f.Checks), Reviewers: slices.Clone(f.Reviewers)}
		}
		if os.Getenv("GITHUB_TOKEN") == "" && os.Getenv("GH_TOKEN") != "" {
			c.Forges[0].TokenEnv = "GH_TOKEN"
		}
	}
	for i, name := range slices.Compact(slices.Sorted(slices.Values(f.Credentials))) {
		l.origins[fmt.Sprintf("credentials[%d]", i)] = origin{name: "--credential"}
		c.Credentials = append(c.Credentials, Credential{Name: name, Sandboxes: []string{s.Name}})
	}
	c, err := l.finish(viper.New(), c)
	if err != nil {
		return nil, err
	}
	c.Sandboxes[0].Checkpoints.autoSet = f.NoCheckpoints
	if len(f.Policy) > 0 {
		c.splitPolicyByLock()
	}
	// These are checked last, against the policies that both states of the lock end up with.
	c.Policy.Ask, c.Sandboxes[0].Policy.Ask = slices.Clone(f.Ask), slices.Clone(f.Ask)
	for i := range f.Ask {
		l.origins[fmt.Sprintf("policy.ask[%d]", i)] = origin{name: "--ask"}
	}
	if askedRules.check(keyPath{loader: l}, c.Policy); l.err() != nil {
		return nil, l.err()
	}
	c.Warnings = l.warnings
	if dir := c.Sandboxes[0].WorkingDir; s.Local != nil {
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return nil, fmt.Errorf("the workspace %s is not a directory: create it, or name another with --workspace", dir)
		}
	}
	return c, nil
}

// splitPolicyByLock makes the locked and unlocked lists from the one list of --policy.
// They differ only in the merge policy, so that unlocking neither drops the
// user's own rules nor lifts read-only.
func (c *Config) splitPolicyByLock() {
	p, s := &c.Policy, &c.Sandboxes[0]
	p.Unlocked = slices.Clone(p.Locked)
	startsLocked := slices.Contains(p.Locked, "merge-locked")
	for i, name := range p.Unlocked {
		switch name {
		case "merge-locked":
			p.Unlocked[i] = "merge-unlocked"
		case "merge-unlocked", "topic-branch":
			p.Locked[i] = "merge-locked"
			if !startsLocked {
				s.Lock = Unlocked
			}
		}
	}
	s.Policy.Locked, s.Policy.Unlocked = slices.Clone(p.Locked), slices.Clone(p.Unlocked)
}

func (f Flags) check() error {
	switch {
	case f.Workspace != "" && f.Docker+f.SSH != "", f.Docker != "" && f.SSH != "":
		return errors.New("give only one of --workspace, --docker and --ssh; for several sandboxes, use --config")
	case f.Pod != "" && f.Workspace+f.Docker+f.SSH != "":
		return errors.New("--pod cannot go with --workspace, --docker or --ssh; for several sandboxes, use --config")
	case f.Pod != "" && f.User != "":
		return errors.New("commands in a Pod run as its container's own user: leave out --user")
	case strings.HasPrefix(f.Pod, "/"), strings.HasSuffix(f.Pod, "/"), strings.Count(f.Pod, "/") > 1:
		return fmt.Errorf("--pod %q is not NAME or NAMESPACE/NAME", f.Pod)
	case f.Workspace != "" && f.WorkingDir != "":
		return errors.New("--workspace is the working directory: leave out --working-dir")
	case f.Unconfined && f.Docker+f.Pod+f.SSH != "":
		return errors.New("--unconfined is for a local sandbox: leave it out with --docker, --pod or --ssh")
	case len(f.Checks)+len(f.Reviewers) > 0 && len(f.Repos) == 0:
		return errors.New("--require-check and --reviewer need --repo")
	case f.IdentityFile != "" && f.SSH == "":
		return errors.New("--identity-file needs --ssh")
	case f.User != "" && f.Docker+f.SSH == "":
		return errors.New("--user needs --docker or --ssh")
	case f.User != "" && strings.Contains(f.SSH, "@"):
		return errors.New("--ssh already names a user: leave out --user")
	}
	return nil
}

// project returns the value of Config.Project, or "" if the directory cannot be found.
func (f Flags) project() string {
	dir := "."
	if s := f.sandbox(); s.Local != nil {
		dir = s.WorkingDir
	}
	dir, err := absolute(dir, "")
	if err != nil {
		return ""
	}
	return resolved(dir)
}

func (f Flags) sandbox() Sandbox {
	switch {
	case f.Docker != "":
		return Sandbox{Name: sandboxNameFor(f.Docker), WorkingDir: f.WorkingDir, Docker: &Docker{Container: f.Docker, User: f.User}}
	case f.Pod != "":
		namespace, pod := path.Split(f.Pod)
		return Sandbox{Name: sandboxNameFor(pod), WorkingDir: f.WorkingDir, Kubernetes: &Kubernetes{Pod: pod, Cluster: Cluster{Namespace: strings.TrimSuffix(namespace, "/")}}}
	case f.SSH != "":
		host, name := f.SSH, f.SSH[strings.LastIndex(f.SSH, "@")+1:]
		if f.User != "" {
			host = f.User + "@" + host
		}
		return Sandbox{Name: sandboxNameFor(name), WorkingDir: f.WorkingDir, SSH: &SSH{Host: host, IdentityFile: f.IdentityFile}}
	}
	return Sandbox{Name: "local", WorkingDir: cmp.Or(f.Workspace, f.WorkingDir, "."), Local: &Local{Unconfined: f.Unconfined}}
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)

// sandboxNameFor makes a valid sandbox name from that of a container or host.
func sandboxNameFor(s string) string {
	s = strings.Trim(notInName.ReplaceAllString(s, "-"), "_.-")
	return cmp.Or(s[:min(len(s), 128)], "sandbox")
}
