// Package approvals owns the requests that wait for a person. A call that a rule
// would refuse passes a [Request] to [Store.Ask], and an operator gives the
// [Answer]. An approval is good once, for one client, sandbox, rule and act.
package approvals

import (
	"time"

	"github.com/sandgate/sandgate/internal/audit"
)

// A State is how far a request has got.
type State string

// A request is Pending until it is Approved or Denied. An approved one becomes
// Used. One that is neither answered nor used in time is Expired.
const (
	Pending  State = "pending"
	Approved State = "approved"
	Denied   State = "denied"
	Expired  State = "expired"
	Used     State = "used"
)

// States returns every state.
func States() []State { return []State{Pending, Approved, Denied, Expired, Used} }

// The Op of each line that the store puts in the record.
const (
	OpRequest = "request"
	OpApprove = "approve"
	OpDeny    = "deny"
	OpUse     = "use"
	OpExpire  = "expire"
)

// A Request asks to lift one rule for one act.
type Request struct {
	Sandbox, Client string
	// Rule is the id of the rule, and Reason is what it would have told the agent.
	Rule, Reason string
	// Command is what the operator reads. The store hides its secrets.
	Command string
	// Act says exactly what is asked. Two requests are for the same act if it is equal. Only its hash is kept.
	Act string
	// Updates are the refs that a push would move.
	Updates []Update
	// Forge is the URL of the forge to which the act would go, if it goes to one.
	Forge string
}

// An Update is the move of one ref from one commit to another.
type Update struct {
	Repository string `json:"repository"`
	Ref        string `json:"ref"`
	Old        string `json:"old"`
	New        string `json:"new"`
}

// An Approval is a request, and what has become of it.
type Approval struct {
	ID      string    `json:"id"`
	State   State     `json:"state"`
	Sandbox string    `json:"sandbox"`
	Client  string    `json:"client"`
	Rule    string    `json:"rule"`
	Command string    `json:"command"`
	Created time.Time `json:"created"`
	// Expires is when the request stops being good or, once it is answered, the answer.
	Expires time.Time `json:"expires"`
	// DecidedBy is the operator who answered, and Reason is what they said.
	DecidedBy string   `json:"decided_by,omitempty"`
	Reason    string   `json:"reason,omitempty"`
	Updates   []Update `json:"updates,omitempty"`
	// RuleReason is why the rule forbids the act.
	RuleReason string `json:"rule_reason,omitempty"`
	// Forge is the URL of the forge to which a push or an API request would go.
	Forge string `json:"forge,omitempty"`
}

// An item is an Approval as the store holds and saves it.
type item struct {
	Approval
	// Key is the hash by which a repeat of the request finds it.
	Key string `json:"key"`
	// Told is set once a denial has reached the agent. Its next try is a new request.
	Told bool `json:"told,omitempty"`
}

// open reports whether a repeat of the request would be folded into it.
func (it *item) open() bool {
	return it.State == Pending || it.State == Approved || it.State == Denied && !it.Told
}

// entry returns the record's line for a step in the life of a.
func (a Approval) entry(op string) audit.Entry {
	e := audit.Entry{Event: audit.Approval, Op: op, Approval: a.ID, Client: a.Client, Rule: a.Rule, Command: a.Command}
	for _, u := range a.Updates {
		e.Target, e.Refs = u.Repository, append(e.Refs, audit.Ref{Ref: u.Ref, Old: u.Old, New: u.New})
	}
	return e
}
