package state

import "time"

// A Branch is a branch on a forge that a sandbox owns, or is about to.
type Branch struct {
	Forge      string `json:"forge"`
	Repository string `json:"repository"`
	Name       string `json:"name"`
	// Head is the last commit that the forge accepted from the sandbox, and PushedAt is when.
	Head     string    `json:"head,omitempty"`
	PushedAt time.Time `json:"pushed_at,omitzero"`
	// GrantedBy is the operator who handed the branch over, and GrantedHead was its commit then.
	GrantedBy   string `json:"granted_by,omitempty"`
	GrantedHead string `json:"granted_head,omitempty"`
	// Pending is the commit of a push that was sent, and whose outcome is not known.
	Pending string `json:"pending,omitempty"`
}

type branchesRecord struct {
	Version  int      `json:"version"`
	Target   string   `json:"target"`
	Branches []Branch `json:"branches"`
}

const branchesDir = "branches"

// BranchOwners lists the sandboxes that have saved branches.
func (d *Dir) BranchOwners() ([]string, error) { return d.sandboxFiles(branchesDir) }

// LoadBranches returns the saved branches of sandbox, and the container, host or directory that they
// were saved for. A file that cannot be read is an error, and is renamed so that no save replaces it.
func (d *Dir) LoadBranches(sandbox string) (branches []Branch, target string, err error) {
	r, err := loadFor[branchesRecord](d, branchesDir, sandbox)
	return r.Branches, r.Target, err
}

// SaveBranches replaces the branches of sandbox atomically, and returns once they are on disk.
func (d *Dir) SaveBranches(sandbox, target string, branches []Branch) error {
	return d.saveFor(branchesDir, sandbox, branchesRecord{Version: formatVersion, Target: target, Branches: branches})
}

// RemoveBranches forgets the branches of sandbox, if any are saved.
func (d *Dir) RemoveBranches(sandbox string) error {
	return d.removeFor(branchesDir, sandbox)
}
