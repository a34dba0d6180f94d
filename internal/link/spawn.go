package link

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sandgate/sandgate/internal/wire"
)

const (
	updateTimeout = 5 * time.Second
	// denialPause bounds how fast a runner can fill the gateway's log.
	denialPause = 10 * time.Millisecond
	// maxQuestions bounds the programs of one command that wait for approval.
	maxQuestions = 16
	// maxDiscards bounds those that wait for a checkpoint.
	maxDiscards = 512
)

// startSpawnCheck brings a new runner's spawn check up to date, before it gets any command.
func (l *Link) startSpawnCheck(ctx context.Context, r *Runner) error {
	if !r.Info.SpawnCheck {
		return nil
	}
	denials, err := r.open(l.ctx, wire.Request{Denials: true}, maxOutputEvent, deadline{})
	if err != nil {
		return err
	}
	go l.relayDenials(denials)

	l.updating.Lock()
	defer l.updating.Unlock()
	l.checked = append(slices.DeleteFunc(l.checked, func(r *Runner) bool { return r.session.IsClosed() }), r)
	return l.update(ctx, r)
}

// Update returns once the runner judges by the rules and the lock as they now
// stand. A runner that does not confirm a change soon is dropped, which ends its
// commands and locks its jobs. One that is still starting is not waited for: it reads both when it is up.
func (l *Link) Update() {
	l.updating.Lock()
	defer l.updating.Unlock()
	for _, r := range l.checked {
		if r.session.IsClosed() {
			continue
		}
		if err := l.update(l.ctx, r); err != nil && l.ctx.Err() == nil {
			l.config.Log.Warn("the runner did not confirm the lock or its rules, so it is dropped and its commands end", "error", err)
			_ = r.session.Close()
		}
	}
}

// update needs updating held.
func (l *Link) update(ctx context.Context, r *Runner) error {
	if rules := l.config.Rules(); rules != r.rules && rules != nil {
		if err := r.tell(ctx, wire.Request{Rules: rules}); err != nil {
			return err
		}
		r.rules = rules
	}
	lock := l.config.Lock()
	if !lock.Open && !r.unlocked {
		return nil
	}
	r.unlocked = lock.Open
	return r.tell(ctx, wire.Request{Lock: &lock})
}

func (r *Runner) tell(ctx context.Context, request wire.Request) error {
	ctx, cancel := context.WithTimeout(ctx, updateTimeout)
	defer cancel()
	// On a stalled connection, even giving up on a request can block.
	answer := make(chan error, 1)
	go func() {
		_, err := r.ask(ctx, request, nil)
		answer <- err
	}()
	select {
	case err := <-answer:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// relayDenials drops a runner that stops reporting, since its denials would go unrecorded.
func (l *Link) relayDenials(e *exchange) {
	defer e.close()
	for {
		event, err := e.next()
		if err == nil && event.Question != nil && event.Question.Discard != nil {
			e.answer(*event.Question, func(q wire.Question) error { return l.config.Stray(e.runner, q) })
			continue
		}
		if err != nil || event.Denial == nil {
			if l.ctx.Err() == nil {
				_ = e.runner.session.Close()
			}
			return
		}
		event.Denial.Clip()
		l.config.Denied(*event.Denial)
		e.runner.denials.Add(1)
		time.Sleep(denialPause)
	}
}

// AwaitDenials waits, for a few seconds at most, until the denials from before exit have been passed on.
func (r *Runner) AwaitDenials(ctx context.Context, exit Exit) {
	ctx, cancel := context.WithTimeout(ctx, updateTimeout)
	defer cancel()
	for r.denials.Load() < exit.denialCount && ctx.Err() == nil && !r.session.IsClosed() {
		time.Sleep(denialPause / 4)
	}
}

// AnswerUnexpected answers a question of a command that began when nothing needed approval.
func AnswerUnexpected(q wire.Question) error {
	if len(q.Rules) == 0 {
		return nil
	}
	return errors.New("sandgate: this program needs an operator's approval, which was not so when its command began: run the command again")
}

// answer has ask answer a question while the command's output goes on.
func (e *exchange) answer(q wire.Question, ask func(wire.Question) error) {
	reply := func(refusal string) { e.runner.notify(wire.Request{Answer: &wire.Answer{ID: q.ID, Refusal: refusal}}) }
	if ask == nil {
		ask = AnswerUnexpected
	}
	switch {
	case q.Discard != nil && e.questions.Load() >= maxDiscards:
		reply("sandgate: too many programs of this command are waiting for a checkpoint: run fewer at once")
	case q.Discard == nil && e.questions.Load() >= maxQuestions:
		reply("sandgate: too many programs of this command are waiting for an operator's approval: run fewer at once")
	default:
		e.questions.Add(1)
		go func() {
			defer e.questions.Add(-1)
			if err := ask(q); err != nil {
				reply(err.Error())
			} else {
				reply("")
			}
		}()
	}
}
