package console

import (
	"net/http"
	"net/url"
	"slices"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
)

// A sandbox's page lists this many of the jobs that have ended, and shows the output of this many that run.
const maxEndedJobs, maxOpenJobs = 5, 3

// A sandboxRequest is a request about the sandbox that its address names.
type sandboxRequest struct {
	*http.Request
	caller  *gateway.Caller
	sandbox *gateway.Access
	name    string
}

// hasSandbox is for what an open tab asks again and again, since to open a missing sandbox is recorded.
func hasSandbox(caller *gateway.Caller, name string) bool {
	return slices.ContainsFunc(caller.Sandboxes(), func(s gateway.Status) bool { return s.Name == name })
}

func withSandbox(next func(http.ResponseWriter, sandboxRequest) error) handler {
	return func(w http.ResponseWriter, r *http.Request, caller *gateway.Caller) error {
		name := r.PathValue("name")
		if r.Method == http.MethodGet && !hasSandbox(caller, name) {
			return fault.New(fault.NotFound, "there is no sandbox called %.200q: it may have been removed", name)
		}
		sandbox, err := caller.Sandbox(name)
		if err != nil {
			return err
		}
		return next(w, sandboxRequest{r, caller, sandbox, name})
	}
}

// back returns the page of the list from which the form came, or else the sandbox's own page.
func (r sandboxRequest) back() string {
	if from, err := url.Parse(r.PostForm.Get("back")); err == nil && from.Path == sandboxesPath {
		return (&url.URL{Path: sandboxesPath, RawQuery: from.Query().Encode()}).String()
	}
	return sandboxPath(r.name)
}

func (d *door) confirmFor(w http.ResponseWriter, r sandboxRequest, question, detail, button string) error {
	return d.confirm(w, r.Request, r.caller, confirmation{Question: question, Detail: detail, Button: button, Back: r.back(), Section: sectionSandboxes})
}

type sandboxPage struct {
	sandboxView
	Jobs  []jobView
	Pulls gateway.PullRequests
	// CheckpointError says why Checkpoints could not be read.
	Checkpoints     []gateway.Checkpoint
	MoreCheckpoints int
	CheckpointError string
	Every           int
}

type jobView struct {
	gateway.Job
	Open bool
}

func (d *door) showSandbox(w http.ResponseWriter, r sandboxRequest) error {
	overview, err := r.sandbox.Overview(r.Context())
	if err != nil {
		return err
	}
	p := sandboxPage{sandboxView: newSandboxView(overview, sandboxPath(r.name)), Every: seldomSeconds}
	jobs, err := r.sandbox.Jobs(r.Context())
	if err != nil {
		return err
	}
	p.Jobs = viewJobs(jobs)
	if p.Pulls, err = r.sandbox.PullRequests(r.Context()); err != nil {
		return err
	}
	if p.Checkpoints, err = r.sandbox.Checkpoints(r.Context()); err != nil {
		p.CheckpointError = err.Error()
	}
	if more := len(p.Checkpoints) - shownCheckpoints; more > 0 && r.Form.Get("checkpoints") != "all" {
		p.Checkpoints, p.MoreCheckpoints = p.Checkpoints[:shownCheckpoints], more
	}
	if p.Unsettled || p.Pulls.Stale {
		p.Every = soonSeconds
	}
	return d.render(w, r.Request, r.caller, page{Template: "sandbox", Title: r.name, Section: sectionSandboxes, Watch: r.name, Data: p})
}

// viewJobs puts the running jobs first, and the newest first among both kinds.
func viewJobs(jobs []gateway.Job) []jobView {
	var running, ended []jobView
	for _, j := range slices.Backward(jobs) {
		if j.Running {
			running = append(running, jobView{j, len(running) < maxOpenJobs})
		} else if len(ended) < maxEndedJobs {
			ended = append(ended, jobView{j, false})
		}
	}
	return append(running, ended...)
}

func (d *door) showJob(w http.ResponseWriter, r sandboxRequest) error {
	id := r.PathValue("job")
	// As with a missing sandbox, a tab that was left open must not fill the record.
	if jobs, err := r.sandbox.Jobs(r.Context()); err == nil && !slices.ContainsFunc(jobs, func(j gateway.Job) bool { return j.Job == id }) {
		return fault.New(fault.NotFound, "sandbox %s has no job %.80q: one is forgotten an hour after its end", r.name, id)
	}
	tail, err := r.sandbox.TailJob(r.Context(), id)
	if err != nil {
		return err
	}
	return d.render(w, r.Request, r.caller, page{Template: "job", Title: tail.Job, Section: sectionSandboxes, Data: struct {
		gateway.JobTail
		Sandbox, Path string
	}{tail, r.name, sandboxPath(r.name)}})
}

func (d *door) stopJob(w http.ResponseWriter, r sandboxRequest) error {
	id := r.PathValue("job")
	if !confirmed(r.Request) {
		tail, err := r.sandbox.TailJob(r.Context(), id)
		if err != nil {
			return err
		}
		return d.confirmFor(w, r, "Stop this job?", "Its processes end, and "+tail.Client+" keeps the output.\n"+clip(200, tail.Command), "Stop the job")
	}
	if _, err := r.sandbox.StopJob(r.Context(), id); err != nil {
		return err
	}
	return d.done(w, r.Request, r.back(), "Stopped "+id+".")
}

// unlockForGood is the choice of no time limit. An empty one is refused, so that it cannot be made by mistake.
const unlockForGood = "good"

func (d *door) setLock(w http.ResponseWriter, r sandboxRequest) error {
	change := gateway.LockChange{State: r.PostForm.Get("state"), For: r.PostForm.Get("for"), Reason: r.PostForm.Get("reason")}
	if change.For == unlockForGood {
		change.For = ""
	} else if change.State == config.Unlocked && change.For == "" {
		return fault.New(fault.BadInput, "choose how long to unlock %s for", r.name)
	}
	lock, err := r.sandbox.SetLock(r.Context(), change)
	if err != nil {
		return err
	}
	return d.done(w, r.Request, r.back(), r.name+" is "+lock.State+".")
}

func (d *door) stopSandbox(w http.ResponseWriter, r sandboxRequest) error {
	if !confirmed(r.Request) {
		return d.confirmFor(w, r, "Stop "+r.name+"?", "Every command and job in it ends. Its workspace stays, and the next call starts it again.", "Stop the sandbox")
	}
	if err := r.sandbox.Stop(r.Context()); err != nil {
		return err
	}
	return d.done(w, r.Request, r.back(), "Stopped "+r.name+".")
}

func (d *door) removeSandbox(w http.ResponseWriter, r sandboxRequest) error {
	if !confirmed(r.Request) {
		detail := "Its workspace and its checkpoints are deleted, with all work that was not pushed. This cannot be undone."
		if r.sandbox.Status().Template == "" {
			detail = "Its commands end and its checkpoints are deleted. The container or host itself stays as it is."
		}
		return d.confirmFor(w, r, "Remove "+r.name+"?", detail, "Remove the sandbox")
	}
	if err := r.sandbox.Remove(r.Context()); err != nil {
		return err
	}
	return d.done(w, r.Request, sandboxesPath, "Removed "+r.name+".")
}
