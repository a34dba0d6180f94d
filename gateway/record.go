package gateway

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/fault"
)

const (
	defaultPageSize = 50
	maxPageSize     = 500
	maxFilterBytes  = 1024
	// searchPatience is how long one page of the record is searched for.
	searchPatience = time.Second
	// verifyPatience is how long a look at the chain waits for a verification that is under way.
	verifyPatience = 200 * time.Millisecond
	callIDLength   = 16
)

type (
	// A RecordPage is part of the lines that a query picks.
	RecordPage = audit.Page
	// A RecordDetail is one line of the record, with its result and what happened meanwhile.
	RecordDetail = audit.Detail
	// A Verification says whether the record's hash chain holds.
	Verification = audit.Verification
)

// A RecordQuery picks lines of the record. Its fields are as a person writes them, and an empty one picks all.
type RecordQuery struct {
	// Sandbox is a name or a pattern. Verdict is allow, deny or log_only. Text is looked for in any letter case.
	Sandbox, Client, Verdict, Rule, Text string
	// Since and Until are times, or how long ago, such as 90m or 7d.
	Since, Until string
	// Before is the Next of the page before. Limit is the size of a page: 50 by default, and 500 at most.
	Before, Limit string
}

// RecordQueryFrom reads a query with get, which returns the parameter of an address that has a name.
func RecordQueryFrom(get func(name string) string) RecordQuery {
	return RecordQuery{
		Sandbox: get("sandbox"), Client: get("client"), Verdict: get("verdict"), Rule: get("rule"), Text: get("text"),
		Since: get("since"), Until: get("until"), Before: get("before"), Limit: get("limit"),
	}
}

func (q RecordQuery) filter() (f audit.Filter, err error) {
	f = audit.Filter{Sandbox: q.Sandbox, Client: q.Client, Verdict: q.Verdict, Rule: q.Rule, Text: q.Text}
	if len(q.Sandbox)+len(q.Client)+len(q.Rule)+len(q.Text) > maxFilterBytes {
		return f, fault.New(fault.BadInput, "the filter is over the limit of %d bytes", maxFilterBytes)
	}
	if _, err := path.Match(q.Sandbox, ""); err != nil {
		return f, fault.New(fault.BadInput, "sandbox %q is not a pattern: give a name, or such as task-*", q.Sandbox)
	}
	if !slices.Contains([]string{"", audit.Allow, audit.Deny, audit.LogOnly}, q.Verdict) {
		return f, fault.New(fault.BadInput, "verdict must be allow, deny or log_only, not %.40q", q.Verdict)
	}
	if f.Since, err = audit.ParseTime(q.Since, time.Now()); err != nil {
		return f, fault.New(fault.BadInput, "since %v", err)
	}
	if f.Until, err = audit.ParseTime(q.Until, time.Now()); err != nil {
		return f, fault.New(fault.BadInput, "until %v", err)
	}
	if !f.Until.IsZero() && f.Until.Before(f.Since) {
		return f, fault.New(fault.BadInput, "until (%s) is earlier than since (%s)", q.Until, q.Since)
	}
	return f, nil
}

// SearchRecord returns a page of the lines that q picks, newest first, if the caller is an operator.
func (c *Caller) SearchRecord(ctx context.Context, q RecordQuery) (page RecordPage, err error) {
	err = c.readRecord(ctx, "search", func(ctx context.Context) error {
		filter, err := q.filter()
		if err != nil {
			return err
		}
		before, err := strconv.ParseUint(cmp.Or(q.Before, "0"), 10, 64)
		if err != nil {
			return fault.New(fault.BadInput, "before must be the seq of a line, not %.40q", q.Before)
		}
		limit, err := strconv.Atoi(cmp.Or(q.Limit, strconv.Itoa(defaultPageSize)))
		if err != nil || limit < 1 || limit > maxPageSize {
			return fault.New(fault.BadInput, "limit must be from 1 to %d, not %.40q", maxPageSize, q.Limit)
		}
		page, err = audit.Search(ctx, c.gateway.dir.Path(""), filter, before, limit, searchPatience)
		return err
	})
	return page, err
}

// RecordDetail returns the line whose seq or id is ref, if the caller is an operator.
func (c *Caller) RecordDetail(ctx context.Context, ref string) (detail RecordDetail, err error) {
	err = c.readRecord(ctx, "search", func(ctx context.Context) error {
		seq, err := strconv.ParseUint(ref, 10, 64)
		if err != nil || len(ref) >= callIDLength { // An id may be all digits.
			seq = 0
		}
		if detail, err = audit.Describe(ctx, c.gateway.dir.Path(""), seq, ref); errors.Is(err, audit.ErrNoLine) {
			return fault.New(fault.NotFound, "the record has no line with the seq or id %.40q; if it was old, rotation may have deleted it", ref)
		}
		return err
	})
	return detail, err
}

// Verification returns the latest report on the record's chain without a long wait, if the caller is an operator.
// If that is stale, a new one is begun.
func (c *Caller) Verification(ctx context.Context) (Verification, error) {
	ctx, cancel := context.WithTimeout(ctx, verifyPatience)
	defer cancel()
	return c.verify(ctx, false)
}

// VerifyRecord checks the whole chain, or joins the check that is under way. If ctx ends first, the
// check goes on, and the result is the report before it.
func (c *Caller) VerifyRecord(ctx context.Context) (Verification, error) { return c.verify(ctx, true) }

func (c *Caller) verify(ctx context.Context, again bool) (v Verification, err error) {
	err = c.readRecord(ctx, "verify", func(ctx context.Context) (err error) {
		v, err = c.gateway.verifier.Latest(ctx, again)
		return err
	})
	return v, err
}
