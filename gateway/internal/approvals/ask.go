package approvals

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/internal/fault"
)

const (
	// maxShownBytes bounds a request's command and updates, which are never cut.
	maxShownBytes = 16 << 10
	// maxPending bounds one client's unanswered requests, and maxPendingInSandbox those of all clients in one sandbox.
	maxPending          = 32
	maxPendingInSandbox = 4 * maxPending
)

// Ask returns nil if an operator has approved the request, and that uses the approval up.
// Until there is an answer it waits, for at most limits.approval_wait. A repeat
// joins the request that is already there.
//
// The error is a [fault.Pending] if there was no answer, and a [fault.Denied] with
// the operator's reason or for an act too large to show. It is [fault.TooMany] if
// the client has too many requests pending. id is "" if no request was made.
//
// An act that needs several rules lifted makes a request for each. None is used
// until all are approved, and id then has them all, joined by commas.
func (s *Store) Ask(ctx context.Context, requests ...Request) (id string, err error) {
	limit := s.config.Clock.NewTimer(s.config.Limits().ApprovalWait)
	defer limit.Stop()
	items := make([]*item, len(requests))
	for last := false; ; {
		done := s.takeTurn()
		it, err := s.tryAll(ctx, requests, items)
		changed := s.changed
		held := it != nil && it.State == Pending && ctx.Err() == nil
		if it != nil {
			id = it.ID
		}
		if err == nil {
			var ids []string
			for _, used := range items {
				ids = append(ids, used.ID)
			}
			id = strings.Join(ids, ",")
		}
		done()
		if !held || last {
			return id, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
		case <-limit.Chan():
			last = true
		case <-s.stopping:
			last = true
		}
	}
}

// tryAll keeps the item of each request in items. It uses them if all are
// approved, and otherwise returns the one that stands in the way, with its error.
func (s *Store) tryAll(ctx context.Context, requests []Request, items []*item) (blocking *item, err error) {
	for i, r := range requests {
		it, refusal := s.try(ctx, r, items[i])
		if items[i] = it; refusal != nil && (it == nil || it.State != Pending) {
			return it, refusal
		} else if refusal != nil && err == nil {
			blocking, err = it, refusal
		}
	}
	if err != nil {
		return blocking, err
	}
	for _, it := range items {
		if err := s.use(it); err != nil {
			return it, err
		}
	}
	return nil, nil
}

// try returns the item that r belongs to, and the outcome of the call if it
// were to wait no longer. it is what the same call's last try returned, or nil.
func (s *Store) try(ctx context.Context, r Request, it *item) (_ *item, err error) {
	if ctx.Err() != nil { // A caller that has left must not use up the answer.
		return it, context.Cause(ctx)
	}
	if it != nil && it.open() && s.find(it.ID) == nil {
		return nil, removed(r.Sandbox)
	}
	if it == nil || it.State == Used { // Another held call got the approval, so this one needs its own.
		if it, err = s.findOrAdd(r); err != nil {
			return nil, err
		}
	}
	refuse := func(code fault.Code, format string, args ...any) error {
		return &fault.Error{Code: code, Rule: it.Rule, Approval: it.ID, Message: "sandgate: " + fmt.Sprintf(format, args...)}
	}
	switch it.State {
	case Approved:
		return it, nil
	case Denied:
		if !it.Told {
			it.Told = true
			s.warn(s.save(it))
		}
		said := "."
		if it.Reason != "" {
			said = ": " + it.Reason
		}
		return it, refuse(fault.Denied, "denied by %s: the operator %q denied approval %s%s\nDenied: %s", it.Rule, it.DecidedBy, it.ID, said, it.Command)
	case Expired:
		return it, refuse(fault.Pending, "%s needs an operator's approval, and request %s expired with no answer. Retry the same command to ask again.", it.Rule, it.ID)
	default:
		return it, refuse(fault.Pending, "approval %s is pending: %s needs an operator's approval, and nobody has answered yet. "+
			"Wait, then retry the same command unchanged: it passes once approved. An operator answers with `sandgate approve %[1]s`.", it.ID, it.Rule)
	}
}

// use spends an approval. That reaches the disk first, so that a restart cannot make it good again.
func (s *Store) use(it *item) error {
	if err := s.record(it.Sandbox, it.entry(OpUse)); err != nil {
		return err
	}
	used := *it
	used.State = Used
	// With no room to write, deleting the file spends it just as well.
	if err := s.save(&used); err != nil && s.config.Dir.RemoveApproval(it.ID) != nil {
		return unsaved(err)
	}
	*it = used
	s.wake()
	return nil
}

func (s *Store) findOrAdd(r Request) (*item, error) {
	from, found := s.config.Sandbox(r.Sandbox)
	if !found {
		return nil, removed(r.Sandbox)
	}
	if err := checkSize(r); err != nil {
		return nil, err
	}
	key := fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %s", r.Sandbox, from.Target, r.Client, r.Rule, r.Act)))
	if i := slices.IndexFunc(s.items, func(it *item) bool { return it.Key == key && it.open() }); i >= 0 {
		return s.items[i], nil
	}
	if err := s.checkRoom(r); err != nil {
		return nil, err
	}
	now := s.config.Clock.Now().UTC()
	it := &item{Key: key, Approval: Approval{
		ID: strings.ToLower(rand.Text()[:10]), State: Pending, Sandbox: r.Sandbox, Client: r.Client, Rule: r.Rule,
		Command: from.HideSecrets(r.Command), Updates: slices.Clone(r.Updates), Created: now, Expires: now.Add(s.config.Limits().ApprovalTTL),
		RuleReason: from.HideSecrets(r.Reason), Forge: r.Forge,
	}}
	for i, u := range it.Updates {
		it.Updates[i].Repository, it.Updates[i].Ref = from.HideSecrets(u.Repository), from.HideSecrets(u.Ref)
	}
	if err := s.save(it); err != nil {
		return nil, unsaved(err)
	}
	e := it.entry(OpRequest)
	e.Reason, e.Until = r.Reason, it.Expires
	if err := s.record(r.Sandbox, e); err != nil {
		s.warn(s.config.Dir.RemoveApproval(it.ID))
		return nil, err
	}
	s.items = append(s.items, it)
	return it, nil
}

func checkSize(r Request) error {
	size := len(r.Command)
	for _, u := range r.Updates {
		size += len(u.Repository) + len(u.Ref) + len(u.Old) + len(u.New)
	}
	if size <= maxShownBytes {
		return nil
	}
	return &fault.Error{Code: fault.Denied, Rule: r.Rule, Message: fmt.Sprintf(
		"sandgate: denied by %s: this needs an operator's approval, but at %d bytes it is too large to show to one (the limit is %d). "+
			"Run the part that needs approval as a short command of its own.", r.Rule, size, maxShownBytes)}
}

// checkRoom refuses one more pending request if there are too many. Requests with no client are counted for each sandbox.
func (s *Store) checkRoom(r Request) error {
	var ofClient, inSandbox int
	for _, it := range s.items {
		if it.State == Pending && it.Sandbox == r.Sandbox {
			inSandbox++
		}
		if it.State == Pending && it.Client == r.Client && (r.Client != "" || it.Sandbox == r.Sandbox) {
			ofClient++
		}
	}
	const refusal = "%s needs an operator's approval, but this %s already has %d requests pending: wait until some are answered or expire"
	switch {
	case ofClient >= maxPending:
		return fault.New(fault.TooMany, refusal, r.Rule, "client", ofClient)
	case inSandbox >= maxPendingInSandbox:
		return fault.New(fault.TooMany, refusal, r.Rule, "sandbox", inSandbox)
	}
	return nil
}
