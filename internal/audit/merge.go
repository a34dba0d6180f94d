package audit

// The Op of a [Merge] line. The decision is written before the forge is
// asked to merge, and one of the outcomes follows it under the same ID.
const (
	MergeDecision = "decision"
	MergeDone     = "merged"
	MergeFailed   = "failed"
)

// Evidence is what the merge gate decided on.
type Evidence struct {
	Number int    `json:"number"`
	URL    string `json:"url,omitempty"`
	Branch string `json:"branch,omitempty"`
	Base   string `json:"base,omitempty"`
	// Commit is the head that was checked, and MergeCommit is what the base moved to.
	Commit      string `json:"commit,omitempty"`
	MergeCommit string `json:"merge_commit,omitempty"`
	Method      string `json:"method,omitempty"`
	// Checks are the required ones that succeeded, and Reviewers are those whose approval counted.
	Checks    []string `json:"checks,omitempty"`
	Reviewers []string `json:"reviewers,omitempty"`
	// ProtectedPaths changed, and Approval is the id of the operator's approval of that.
	ProtectedPaths []string `json:"protected_paths,omitempty"`
	Approval       string   `json:"approval,omitempty"`
}

// Merged reports whether e says that a pull request has been merged.
func (e Entry) Merged() bool { return e.Event == Merge && e.Op == MergeDone }

// bounded returns a copy in which the names that an agent chooses are cut to size.
func (v Evidence) bounded() *Evidence {
	v.Branch, v.Base = cut(v.Branch, maxText), cut(v.Base, maxText)
	v.ProtectedPaths = first(v.ProtectedPaths, maxNames)
	for i, path := range v.ProtectedPaths {
		v.ProtectedPaths[i] = cut(path, maxBrief)
	}
	return &v
}
