package approvals

import (
	"github.com/sandgate/sandgate/internal/fault"
)

// maxReasonBytes is as much of a reason as the record keeps.
const maxReasonBytes = 1 << 10

// An Answer is an operator's decision on a request.
type Answer struct {
	// Decision is "approve" or "deny".
	Decision string `json:"decision"`
	// Reason is kept with the approval. With a denial, the agent reads it.
	Reason string `json:"reason,omitempty"`
}

// Answer decides a pending request on behalf of an operator, who came by door.
// An approval counts only once it is on disk. A denial also works with a full disk.
func (s *Store) Answer(id string, answer Answer, operator, door string) (Approval, error) {
	if answer.Decision != OpApprove && answer.Decision != OpDeny {
		return Approval{}, fault.New(fault.BadInput, `decision must be "approve" or "deny", not %.40q`, answer.Decision)
	}
	if len(answer.Reason) > maxReasonBytes {
		return Approval{}, fault.New(fault.BadInput, "the reason is over %d bytes: shorten it", maxReasonBytes)
	}
	defer s.takeTurn()()
	it := s.find(id)
	if it == nil {
		return Approval{}, NotFound(id)
	}
	if it.State != Pending {
		return Approval{}, fault.New(fault.Conflict, "approval %s is %s: only one that is pending can be answered", id, it.State)
	}
	from, found := s.config.Sandbox(it.Sandbox)
	if !found {
		return Approval{}, removed(it.Sandbox)
	}
	next := *it
	next.DecidedBy, next.Reason = operator, from.HideSecrets(answer.Reason)
	next.Expires = s.config.Clock.Now().UTC().Add(s.config.Limits().ApprovalTTL)
	e := next.entry(answer.Decision)
	e.Client, e.Door, e.Reason = operator, door, next.Reason
	if answer.Decision == OpDeny {
		next.State = Denied
		s.warn(s.record(it.Sandbox, e))
		s.warn(s.save(&next))
	} else {
		next.State, e.Until = Approved, next.Expires
		if err := s.record(it.Sandbox, e); err != nil {
			return Approval{}, err
		}
		if err := s.config.SyncRecord(); err != nil {
			return Approval{}, unsaved(err)
		}
		if err := s.save(&next); err != nil {
			return Approval{}, unsaved(err)
		}
	}
	*it = next
	s.wake()
	return it.Approval, nil
}

// NotFound is the error for an id that names no approval, or one that is another client's.
func NotFound(id string) error {
	return fault.New(fault.NotFound, "there is no approval %.40q: `sandgate approvals` lists those that are pending", id)
}
