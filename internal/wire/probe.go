package wire

// A Probe lists what in a sandbox would let commands bypass the gateway. It holds names and paths,
// and never a secret.
type Probe struct {
	Exposures []Exposure
	// GitVersion is such as 2.39.5. It is empty where there is no git, or GitError is set.
	GitVersion, GitError string
	// GitMissing lists the settings of git that name a program or file that the sandbox lacks.
	GitMissing []string
	// RepositoryError is set if the workspace has a .git that git cannot use.
	RepositoryError string
	// DefaultBranch is that of the repository in the working directory, if there is one.
	DefaultBranch string
}

// MaxExposures is the most of one kind that a Probe lists.
const MaxExposures = 20

// An Exposure is one thing with which a command could go around the gateway.
type Exposure struct {
	Kind ExposureKind
	// Where is a variable's name or a path, with a setting's name where it has one.
	Where string
}

// An ExposureKind is also the name of the check that reports it.
type ExposureKind string

// The kinds of exposure.
const (
	WithheldVariable ExposureKind = "withheld_variable"
	PassedVariable   ExposureKind = "passed_variable"
	PrivateKey       ExposureKind = "private_key"
	AgentSocket      ExposureKind = "agent_socket"
	CredentialFile   ExposureKind = "credential_file"
	CredentialHelper ExposureKind = "credential_helper"
	GitSetting       ExposureKind = "git_setting"
	ServiceAccount   ExposureKind = "service_account"
	DockerSocket     ExposureKind = "docker_socket"
	DockerHost       ExposureKind = "docker_host"
)
