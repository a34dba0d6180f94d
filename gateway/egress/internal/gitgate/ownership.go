package gitgate

import (
	"context"
	"errors"
	"strings"

	"github.com/sandgate/sandgate/gateway/egress/internal/forge"
	"github.com/sandgate/sandgate/gateway/internal/branches"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/policy"
)

// This file tells which of a push's branches are the sandbox's own, by the forge's refs and never by the client's word.

const branchPrefix = "refs/heads/"

// A branchOwner is a [forge.Guard] whose sandbox keeps a table of its branches. With any other, no branch is owned.
type branchOwner interface{ Branches() *branches.Table }

func isZero(id string) bool { return strings.Trim(id, "0") == "" }

// inspectRemote reads the forge's refs, and corrects the sandbox's table by them.
// It also returns those of updates that create a branch, or change one that the sandbox owns.
func (x *exchange) inspectRemote(updates []policy.RefUpdate) (remote *remoteRefs, own []branches.Update, err error) {
	ctx := x.r.Context()
	owner, ok := x.guard.(branchOwner)
	if !ok {
		remote, err = x.readRemoteRefs(ctx, updates, nil)
		return remote, nil, err
	}
	known := owner.Branches().Snapshot(x.forge.URL.String(), x.repository)
	if remote, err = x.readRemoteRefs(ctx, updates, known.Names()); err != nil {
		return nil, nil, err
	}
	// The table logs a failure to save. The branches stay as they were, and are still checked below.
	_ = known.Reconcile(func(name string) string { return remote.commits[branchPrefix+name] })
	for _, u := range updates {
		name, isBranch := strings.CutPrefix(u.Ref, branchPrefix)
		head := remote.commits[u.Ref]
		// With an old id of zeros, the forge refuses the update if someone has created the branch meanwhile.
		creates := head == "" && isZero(u.Old) && !isZero(u.New)
		if isBranch && (creates || head != "" && x.stillOwns(known, remote, name)) {
			own = append(own, branches.Update{Name: name, Commit: u.New, Creates: creates})
		}
	}
	return remote, own, nil
}

// stillOwns reports whether an existing branch is the one that the sandbox owned. Others may have added
// commits to it. But if it lacks the sandbox's last commit, or the default branch has that commit
// too, it looks just like a branch that was deleted and created anew, and is taken for one.
func (x *exchange) stillOwns(known *branches.Snapshot, remote *remoteRefs, name string) bool {
	last, head := known.LastKnown(name), remote.commits[branchPrefix+name]
	if last == "" || last == head {
		return last != ""
	}
	owns, err := x.isAncestor(remote, last, head)
	if owns {
		var merged bool
		merged, err = x.isAncestor(remote, last, remote.commits["HEAD"])
		owns = !merged
	}
	if err == nil && !owns {
		_ = known.Disown(name) // If this fails, the next push finds the same.
	}
	return err == nil && owns
}

// settlePending finds out what became of the pushes whose outcome the gateway missed. If it cannot, they stay pending.
func (x *exchange) settlePending() {
	if owner, ok := x.guard.(branchOwner); ok && owner.Branches().Snapshot(x.forge.URL.String(), x.repository).HasPending() {
		_, _, _ = x.inspectRemote(nil)
	}
}

// beginPush is [branches.Table.BeginPush] for this exchange.
func (x *exchange) beginPush(own []branches.Update) (end func(accepted map[string]bool), err error) {
	owner, ok := x.guard.(branchOwner)
	if !ok {
		return func(map[string]bool) {}, nil
	}
	return owner.Branches().BeginPush(x.forge.URL.String(), x.repository, own)
}

// BranchHead returns the commit of a branch in a repository that f lists, and whether that is the
// default branch. Its errors are *fault.Error values for an operator, not for a sandbox.
func BranchHead(ctx context.Context, f *forge.Forge, repository, name string) (commit string, isDefault bool, err error) {
	ref := branchPrefix + name
	switch {
	case !isRepository(repository):
		return "", false, fault.New(fault.BadInput, "%.200q is not the name of a repository, such as acme/app", repository)
	case !isRefName(ref) || !isBranchOrTag(ref):
		return "", false, fault.New(fault.BadInput, "%.200q is not the name of a branch, such as my-topic", name)
	}
	x := &exchange{route: route{repository: repository}, forge: f, listed: true}
	remote, err := x.readRemoteRefs(ctx, nil, []string{name})
	if bad, ok := errors.AsType[*statusError](err); ok {
		return "", false, x.describeStatus(bad.status)
	}
	switch {
	case err != nil:
		return "", false, fault.New(fault.Unreachable, "cannot list the branches of %s: %v", repository, err)
	case remote.commits[ref] == "":
		return "", false, fault.New(fault.NotFound, "%s has no branch %q; a sandbox needs no grant to create one", repository, name)
	}
	return remote.commits[ref], ref == remote.head, nil
}
