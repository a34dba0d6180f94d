package gateway

import (
	"context"
	"errors"
	"math"

	"github.com/sandgate/sandgate/gateway/internal/call"
	"github.com/sandgate/sandgate/gateway/internal/events"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/fault"
)

// An Event is one line of the record, with its secrets already masked.
type Event = audit.Entry

// FromNow asks [Caller.Events] for only the events that have yet to happen.
const FromNow uint64 = math.MaxUint64

// catchUpBatch is how many events a Feed takes from the record at a time.
const catchUpBatch = 512

var (
	errFeedStopped = fault.New(fault.Unavailable, "the gateway is stopping")
	readsRecord    = call.Operator("read the record")
)

// A Feed gives an operator the gateway's events in order. It holds nothing but its
// place, so it needs no closing, and one that is not read delays no call. One goroutine uses it at a time.
type Feed struct {
	caller *Caller
	seq    uint64
}

// Events returns a feed of the events whose Seq is above after, if the caller is an operator.
func (c *Caller) Events(ctx context.Context, after uint64) (feed *Feed, err error) {
	err = c.readRecord(ctx, "follow", func(context.Context) error {
		_, latest := c.gateway.events.Span()
		feed = &Feed{c, min(after, latest)}
		return nil
	})
	return feed, err
}

func (c *Caller) readRecord(ctx context.Context, op string, read func(context.Context) error) error {
	return c.caller().Do(ctx, nil, call.Op{
		Entry: audit.Entry{Event: audit.Gateway, Op: op}, Who: readsRecord, Record: call.OnlyFailure, Urgent: true,
		Run: func(ctx context.Context, _ *call.Call) error { return read(ctx) },
	})
}

// Seq returns that of the last event that the feed gave or began after.
func (f *Feed) Seq() uint64 { return f.seq }

// Next waits for the next events. It reads from the record those that have left memory, so it misses only
// lines that rotation has deleted. It fails when the gateway begins to stop, or if the caller is no
// longer an operator. If it fails because ctx has ended, it can be called again.
func (f *Feed) Next(ctx context.Context) ([]Event, error) {
	g := f.caller.gateway
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(g.serving, cancel)()
	batch, err := f.next(ctx)
	if g.serving.Err() != nil {
		return nil, errFeedStopped
	} else if err != nil {
		return nil, err
	}
	if client, err := g.clients.Load().ByName(f.caller.Name()); err != nil || !client.Operator {
		return nil, fault.New(fault.Forbidden, "client %s is no longer an operator", f.caller.Name())
	}
	f.seq = batch[len(batch)-1].Seq
	return batch, nil
}

func (f *Feed) next(ctx context.Context) ([]Event, error) {
	g := f.caller.gateway
	for {
		recent, err := g.events.After(ctx, f.seq)
		if err != nil && !errors.Is(err, events.ErrBehind) {
			return nil, err
		}
		// Memory also lacks the lines of earlier runs, and those that the record writes about itself.
		unbroken := 0
		for unbroken < len(recent) && recent[unbroken].Seq == f.seq+uint64(unbroken)+1 {
			unbroken++
		}
		if unbroken > 0 {
			return recent[:unbroken], nil
		}
		least, _ := g.events.Span()
		stored, err := audit.After(ctx, g.dir.Path(""), f.seq, catchUpBatch)
		switch {
		case err != nil || len(stored) > 0:
			return stored, err
		case len(recent) > 0:
			return recent, nil
		}
		f.seq = max(f.seq, least) // The files are gone, so the feed goes on with what memory holds.
	}
}
