package gateway

import (
	"github.com/sandgate/sandgate/gateway/internal/doctor"
	"github.com/sandgate/sandgate/gateway/internal/lock"
	"github.com/sandgate/sandgate/gateway/internal/provision"
	"github.com/sandgate/sandgate/gateway/internal/sandbox"
	"github.com/sandgate/sandgate/gateway/internal/tools"
)

// These types are defined, with their fields, in the packages that own them.
type (
	// Status describes a sandbox.
	Status = sandbox.Status
	// Protections says what restricts a sandbox's processes, beyond the check of each script.
	Protections = sandbox.Protections
	// Size is how much a workspace with a size limit held when it was last measured.
	Size = provision.Size
	// A Container is a sandbox as a Docker client sees it.
	Container = sandbox.Container
	// LockState is how a sandbox's lock stands.
	LockState = lock.LockState
	// A LockChange is an operator's request.
	LockChange = lock.LockChange

	// A Tool is what a model is told about one tool.
	Tool = tools.Tool
	// Effects are the most that a call of a tool may do.
	Effects = tools.Effects
	// A Signature is what one tool takes and gives, in any sandbox.
	Signature = tools.Signature
	// A Result is the outcome of a tool that ran. Its JSON is the HTTP reply.
	Result = tools.Result
	// An Image is a picture that the editor's view returns.
	Image = tools.Image
	// An Exit is how a command ended.
	Exit = tools.Exit
	// A Process is a command as ssh and docker exec give it.
	Process = tools.Process
	// A File is a directory's entries, or a body that the caller must close.
	File = tools.File

	// A Diagnosis is the outcome of checking sandboxes.
	Diagnosis = doctor.Diagnosis
	// A Checkup is the checks of one sandbox.
	Checkup = doctor.Checkup
	// A Check is one finding.
	Check = doctor.Check
	// An Outcome is how a check ended.
	Outcome = doctor.Outcome
)

// The outcomes.
const (
	CheckOK      = doctor.CheckOK
	CheckWarning = doctor.CheckWarning
	CheckFailed  = doctor.CheckFailed
	CheckSkipped = doctor.CheckSkipped
)

// SplitImage returns r without its image, and that image, which is nil if r has none.
func SplitImage(r Result) (Result, *Image) { return tools.SplitImage(r) }

// GeneralTools lists the tools in words that hold for any sandbox.
func GeneralTools() []Tool { return tools.General() }

// Signatures describes every tool.
func Signatures() []Signature { return tools.Signatures() }
