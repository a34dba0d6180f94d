package runner

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/sandgate/sandgate/internal/backlog"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/runner/proc"
	"github.com/sandgate/sandgate/internal/wire"
)

// A job is a command that belongs to no stream. It stays known after its exit, until it is released.
type job struct {
	*command
	// secrets are its secret variables, as NAME=VALUE. A gateway that has restarted needs them to mask its output.
	secrets []string
	// done is closed once result is set and all the output is in the buffers.
	done   chan struct{}
	result wire.Event

	mu             sync.Mutex
	outLog, errLog *backlog.Buffer // guarded by mu
	written        chan struct{}   // guarded by mu; closed and replaced by each write or question
	// questions are those that the gateway has not answered, by id; guarded by mu. Each new link is sent them.
	questions map[uint64]*wire.Question
}

// startJob returns once the job's process exists.
func (w *worker) startJob(s *sandbox, stream uint32, run *wire.Run) (wire.Event, error) {
	s.restoreDir()
	if run.CwdInherited && checkDir("cwd", run.Cwd) != nil {
		return wire.Event{DirGone: true}, nil
	}
	j := &job{
		secrets: s.secretsOf(run), done: make(chan struct{}), written: make(chan struct{}),
		questions: map[uint64]*wire.Question{},
		outLog:    backlog.New(run.Job.Buffer), errLog: backlog.New(run.Job.Buffer),
	}
	j.errLog.Add(run.Job.Stderr)
	tag, err := w.spawnCheck.Begin(run.Caller, stream, j.fromSpawnCheck)
	if err != nil {
		return wire.Event{}, fault.New(fault.Unreachable, "nothing ran: %v", err)
	}
	j.command = &command{marker: s.jobMarkerOf(run.Job.ID, tag), cancelled: make(chan struct{})}
	p, err := s.buildProgram(run, j.marker)
	cleanUp := func() {
		p.remove()
		w.spawnCheck.End(tag)
	}
	oomKills := s.oom.kills()
	if err == nil {
		err = w.start(s, j.command, p, stream, len(run.Stdin) > 0)
	}
	if err != nil {
		cleanUp()
		return wire.Event{}, err
	}
	w.mu.Lock()
	delete(w.commands, stream)
	w.jobs[run.Job.ID], w.detachGrace, w.gatewayKey = j, run.Job.DetachGrace, run.Job.Key
	w.mu.Unlock()
	if err := w.listen(s); err != nil {
		j.notice("sandgate: this job will end if the link to the sandbox is lost: " + err.Error())
	}

	if j.stdin != nil {
		go j.writeStdin(run.Stdin)
	}
	go j.stdout.copyTo(func(data []byte) error { return j.write(j.outLog, data) })
	go j.stderr.copyTo(func(data []byte) error { return j.write(j.errLog, data) })
	go func() {
		defer close(j.done)
		defer cleanUp()
		if j.result = j.wait(run.Timeout); j.result.ExitCode != 0 && s.oom.kills() > oomKills {
			j.notice(outOfMemoryNotice)
		}
	}()
	return wire.Event{}, nil
}

func (s *sandbox) secretsOf(run *wire.Run) []string {
	return slices.DeleteFunc(slices.Concat(run.Env, s.info.Secrets), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !slices.Contains(s.setup.SecretEnv, name) || len(entry) > wire.ChunkSize*3/2
	})
}

func (j *job) write(to *backlog.Buffer, data []byte) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	to.Add(data)
	close(j.written)
	j.written = make(chan struct{})
	return nil
}

func (j *job) fromSpawnCheck(event wire.Event) {
	if event.Question == nil {
		j.notice(event.Notice)
		return
	}
	j.mu.Lock()
	j.questions[event.Question.ID] = event.Question
	j.mu.Unlock()
	_ = j.write(j.errLog, nil) // This wakes whoever follows the job.
}

// answer passes on the gateway's answer to a question of a command or a job.
func (w *worker) answer(a wire.Answer) {
	w.mu.Lock()
	for _, j := range w.jobs {
		j.mu.Lock()
		delete(j.questions, a.ID)
		j.mu.Unlock()
	}
	w.mu.Unlock()
	w.spawnCheck.Answer(a)
}

// notice adds a line of the runner's own to stderr.
func (j *job) notice(text string) {
	j.mu.Lock()
	if j.errLog.MidLine() {
		text = "\n" + text
	}
	j.mu.Unlock()
	_ = j.write(j.errLog, []byte(text+"\n"))
}

// followJob sends a job's output as it comes, and returns its result.
func (w *worker) followJob(stream *wire.Stream, f wire.Follow) (wire.Event, error) {
	w.mu.Lock()
	j := w.jobs[f.Job]
	w.mu.Unlock()
	if j == nil {
		return wire.Event{}, fault.New(fault.NotFound, "its runner does not have the job")
	}
	for _, secret := range j.secrets {
		_ = stream.Send(wire.Event{Secret: secret}) // If the stream is broken, so is every later send.
	}
	asked := map[uint64]bool{}
	for ended := false; ; {
		events, written := j.eventsAfter(&f, asked)
		for _, event := range events {
			if err := stream.Send(event); err != nil {
				return wire.Event{}, err
			}
		}
		if len(events) > 0 {
			continue
		}
		if ended {
			return j.result, nil
		}
		select {
		case <-written:
		case <-j.done:
			ended = true
		}
	}
}

// eventsAfter returns the next chunk of each stream and the questions not yet asked, and moves f and
// asked past them. The channel is closed when there may be more.
func (j *job) eventsAfter(f *wire.Follow, asked map[uint64]bool) (events []wire.Event, written <-chan struct{}) {
	j.mu.Lock()
	defer j.mu.Unlock()
	next := func(log *backlog.Buffer, offset *int64) {
		if from := max(*offset, log.Start()); from < log.End() {
			data := log.Bytes()[from-log.Start():]
			data = bytes.Clone(data[:min(len(data), wire.ChunkSize)])
			events = append(events, wire.Event{Data: data, Offset: from, Stderr: log == j.errLog})
			*offset = from + int64(len(data))
		}
	}
	next(j.outLog, &f.Stdout)
	next(j.errLog, &f.Stderr)
	for id, question := range j.questions {
		if !asked[id] {
			asked[id], events = true, append(events, wire.Event{Question: question})
		}
	}
	return events, j.written
}

func (w *worker) releaseJob(r wire.Release) {
	w.mu.Lock()
	j := w.jobs[r.Job]
	w.mu.Unlock()
	if j != nil && r.End {
		killAt := time.Now().Add(r.Grace)
		j.cancelWithin(r.Grace)
		<-j.done
		j.terminateLeftovers(max(time.Until(killAt), 0))
	}
	if r.Forget {
		w.mu.Lock()
		delete(w.jobs, r.Job)
		w.mu.Unlock()
		select {
		case w.jobForgotten <- struct{}{}:
		default:
		}
	}
}

// resume ends the jobs that the gateway gave up while it was away.
func (w *worker) resume(r wire.Resume) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for id := range w.jobs {
		if !slices.Contains(r.Jobs, id) {
			go w.releaseJob(wire.Release{Job: id, End: true, Grace: proc.TermGrace, Forget: true})
		}
	}
}

// terminateLeftovers ends what an exited command left running. It allows for a reused process id.
func (c *command) terminateLeftovers(grace time.Duration) {
	stdout, stderr := c.stdout.inode(), c.stderr.inode()
	reused := !errors.Is(syscall.Kill(c.pid, 0), syscall.ESRCH)
	proc.EndWithin(grace, func(p proc.Process) bool {
		marker := p.Getenv(markerVariable)
		related := !reused && marker == "" && (p.Group == c.pid || p.Session == c.pid)
		return related || marker == c.marker || p.WritesTo(stdout) || p.WritesTo(stderr)
	})
}
