package wire

import "time"

// PullsHost is the host that sandgate-pr names to reach the gateway through the tunnel, either in
// a proxy request or as the Host of a bare path. Each route takes a POST of JSON. It answers 200
// with JSON, or another status with a fault.Reply.
const PullsHost = "pulls.sandgate.invalid"

// The routes of [PullsHost].
const (
	// PullCreatePath takes a [PullCreate] and gives a [PullCreated].
	PullCreatePath = "/create"
	// PullStatusPath takes a [PullRef] and gives a [PullStatus] at once. The caller polls if it wants to wait.
	PullStatusPath = "/status"
	// PullMergePath takes a [PullRef] and gives a [PullMerged].
	PullMergePath = "/merge"
)

// A PullRef names a pull request by its number or, if that is 0, by its branch.
type PullRef struct {
	// Remote is the URL of the repository's git remote, in any of git's spellings.
	Remote string `json:"remote"`
	// Branch is the name on the forge, without refs/heads/.
	Branch string `json:"branch,omitempty"`
	Number int    `json:"number,omitempty"`
}

// A PullCreate asks for a pull request from Branch. An empty Base is the default branch.
type PullCreate struct {
	Remote string `json:"remote"`
	Branch string `json:"branch"`
	Base   string `json:"base,omitempty"`
	Title  string `json:"title"`
	Body   string `json:"body,omitempty"`
	Draft  bool   `json:"draft,omitempty"`
}

// PullCreated is the new pull request.
type PullCreated struct {
	Number int    `json:"number"`
	URL    string `json:"url"`
}

// A PullStatus says how a pull request stands. Its text comes from other
// people, so escape it before it reaches a terminal.
type PullStatus struct {
	Repository string `json:"repository"`
	Number     int    `json:"number"`
	URL        string `json:"url"`
	Title      string `json:"title"`
	// State is open, closed or merged.
	State  string `json:"state"`
	Branch string `json:"branch"`
	Base   string `json:"base"`
	Head   string `json:"head"`
	// Ready is set if every gate has passed. Waiting is set if it is not
	// ready and no gate has failed, so that it may become ready with time.
	Ready   bool         `json:"ready"`
	Waiting bool         `json:"waiting"`
	Gates   []MergeGate  `json:"gates"`
	Checks  []PullCheck  `json:"checks"`
	Reviews []PullReview `json:"reviews"`
}

// A MergeGate is one condition of a merge.
type MergeGate struct {
	Name   string `json:"name"`
	State  string `json:"state"`
	Detail string `json:"detail"`
}

// The states of a [MergeGate] and of a [PullCheck].
const (
	GatePassed  = "passed"
	GatePending = "pending"
	GateFailed  = "failed"
	// GateAsk is a gate that an operator can pass. An attempt to merge asks for that.
	GateAsk = "needs_approval"
)

// A PullCheck is the newest result of one check on the head.
type PullCheck struct {
	Name  string `json:"name"`
	State string `json:"state"`
	// Result is the forge's own word, such as skipped.
	Result      string `json:"result"`
	Required    bool   `json:"required"`
	Description string `json:"description,omitempty"`
	URL         string `json:"url,omitempty"`
}

// A PullReview is a submitted review.
type PullReview struct {
	Reviewer string        `json:"reviewer"`
	State    string        `json:"state"`
	Commit   string        `json:"commit"`
	Time     time.Time     `json:"time"`
	Body     string        `json:"body,omitempty"`
	Comments []PullComment `json:"comments,omitempty"`
}

// The states of a [PullReview].
const (
	ReviewApproved  = "approved"
	ReviewChanges   = "changes_requested"
	ReviewCommented = "commented"
	ReviewDismissed = "dismissed"
)

// A PullComment is a review's comment on a file. Line is 0 if the forge gives none.
type PullComment struct {
	Path string `json:"path"`
	Line int    `json:"line,omitempty"`
	Body string `json:"body"`
}

// PullMerged is a merged pull request. Commit is what the base moved to.
type PullMerged struct {
	Number int    `json:"number"`
	URL    string `json:"url"`
	Base   string `json:"base"`
	Head   string `json:"head"`
	Commit string `json:"commit"`
	// Already is set if it had been merged before this request.
	Already bool `json:"already,omitempty"`
}
