package gateway

import (
	"context"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sandgate/sandgate/gateway/egress"
	"github.com/sandgate/sandgate/gateway/internal/branches"
	"github.com/sandgate/sandgate/gateway/internal/call"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
)

// A Branch is a branch on a forge that a sandbox owns.
type Branch = branches.Branch

// A BranchName picks a branch, such as my-topic, of a repository, such as acme/app.
type BranchName struct {
	// Forge is a forge's URL. It is needed only if several of the sandbox's forges have the repository.
	Forge, Repository, Name string
}

func (b BranchName) short() string { return strings.TrimPrefix(b.Name, "refs/heads/") }

func (b BranchName) mayBeOn(forgeURL string) bool {
	return b.Forge == "" || strings.EqualFold(strings.TrimSuffix(b.Forge, "/"), forgeURL)
}

func (b BranchName) entry(op string) audit.Entry {
	return audit.Entry{Event: audit.Branch, Op: op, Target: b.Repository, Refs: []audit.Ref{{Ref: "refs/heads/" + b.short()}}}
}

// Branches lists the branches that the sandbox owns.
func (a *Access) Branches() []Branch { return a.sandbox.Branches.List() }

// GrantBranch hands an existing branch to the sandbox, if the caller is an operator.
func (a *Access) GrantBranch(ctx context.Context, b BranchName) (granted Branch, err error) {
	var remote egress.RemoteBranch
	err = a.do(ctx, call.Op{
		Entry: b.entry("grant"), Who: call.Operator("hand over a branch"),
		Decide: func(ctx context.Context, c *call.Call) (err error) {
			spec := c.Sandbox.Spec()
			forges := slices.DeleteFunc(slices.Clone(spec.Forges), func(f config.Forge) bool { return !b.mayBeOn(f.URL) })
			if b.Forge != "" && len(forges) == 0 {
				return fault.New(fault.NotFound, "sandbox %s has no forge with the URL %.200q", c.Sandbox.Name, b.Forge)
			}
			if remote, err = egress.FindBranch(ctx, forges, b.Repository, b.short()); err != nil {
				return err
			}
			if remote.IsDefault || slices.ContainsFunc(spec.Policy.ProtectedBranches, func(glob string) bool {
				return doublestar.MatchUnvalidated(strings.TrimPrefix(glob, "refs/heads/"), b.short())
			}) {
				return fault.New(fault.BadInput, "%q is a protected branch, which no sandbox can own", b.short())
			}
			c.Entry.Refs[0].Old, c.Entry.Refs[0].New = remote.Head, remote.Head
			return nil
		},
		Run: func(_ context.Context, c *call.Call) (err error) {
			granted, err = c.Sandbox.Branches.Grant(remote.Forge, b.Repository, b.short(), remote.Head, c.Client.Name)
			return err
		},
	})
	return granted, err
}

// RevokeBranch takes a branch from the sandbox, however it came to own it, if the caller is an operator. It asks no forge.
func (a *Access) RevokeBranch(ctx context.Context, b BranchName) error {
	var owned []Branch
	return a.do(ctx, call.Op{
		Entry: b.entry("revoke"), Who: call.Operator("take back a branch"), Urgent: true,
		Decide: func(_ context.Context, c *call.Call) error {
			owned = slices.DeleteFunc(a.Branches(), func(have Branch) bool {
				return !b.mayBeOn(have.Forge) || !strings.EqualFold(have.Repository, b.Repository) || have.Name != b.short()
			})
			switch len(owned) {
			case 0:
				return fault.New(fault.NotFound, "sandbox %s owns no branch %.200q in %.200q: sandgate branch list shows the ones it has", c.Sandbox.Name, b.short(), b.Repository)
			case 1:
				return nil
			}
			return fault.New(fault.BadInput, "sandbox %s owns that branch on both %s and %s: name the forge", c.Sandbox.Name, owned[0].Forge, owned[1].Forge)
		},
		Run: func(_ context.Context, c *call.Call) error {
			return c.Sandbox.Branches.Revoke(owned[0].Forge, owned[0].Repository, owned[0].Name)
		},
	})
}
