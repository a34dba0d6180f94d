package pulls

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/wire"
)

func isMergeCall(r *http.Request) bool {
	return r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/merge")
}

func TestGiteaReviews(t *testing.T) {
	p := newGiteaPR(t)
	p.refuses("test has not reported", "0 of the 1 approvals")
	p.report("test", "success")
	p.review(p.ci, "APPROVED")
	p.refuses(p.ci.Name + " is not a listed reviewer")

	p.api(p.reviewer, fmt.Sprintf("POST pulls/1/reviews/%d/dismissals", p.review(p.reviewer, "APPROVED")), `{"message": "Too soon"}`, nil)
	p.refuses("was dismissed")

	p.api(p.reviewer, "POST pulls/1/reviews", `{"event": "REQUEST_CHANGES", "body": "Not yet", "comments": [{"path": "work.txt", "new_position": 1, "body": "Explain"}]}`, nil)
	p.review(p.reviewer, "COMMENT")
	p.refuses("asks for changes")
	if s := p.status(); s.Ready || s.Waiting || len(s.Reviews) != 4 || !slices.Equal(s.Reviews[2].Comments, []wire.PullComment{{Path: "work.txt", Line: 1, Body: "Explain"}}) {
		t.Errorf("the status is %+v", s)
	}

	p.review(p.reviewer, "APPROVED")
	p.push(newFile("more.txt"))
	p.refuses("it is of another commit", "test has not reported")

	p.turnGreen()
	p.review(p.reviewer, "COMMENT")
	if e := p.merges(); e.Commit != p.head || e.Base != "main" || fmt.Sprint(e.Checks, e.Reviewers) != "[test] ["+p.reviewer.Name+"]" {
		t.Errorf("the evidence is %+v", e)
	}
	if again, err := p.merge(); err != nil || !again.Already {
		t.Errorf("a second merge gave %+v, %v", again, err)
	}
	p.push(newFile("late.txt"))
	_, err := p.merge()
	mentions(t, err, "the pull request is merged")
}

func TestGiteaChecksAndBase(t *testing.T) {
	p := newGiteaPR(t)
	p.turnGreen()
	// The failure is on the second page, whichever end the list starts at.
	for i := range 100 {
		if i == 50 {
			p.report("test", "failure")
		}
		p.report(fmt.Sprint("other-", i%3), "success")
	}
	p.refuses(`test ended as "failure"`)
	if checks := p.status().Checks; len(checks) != 4 || checks[3] != (wire.PullCheck{Name: "test", State: wire.GateFailed, Result: "failure", Required: true}) {
		t.Errorf("the checks are %+v", checks)
	}
	p.report("test", "warning")
	p.refuses(`test ended as "warning"`)
	p.report("test", "success")

	p.api(p.gateway, "PATCH pulls/1", `{"title": "WIP: Work"}`, nil)
	p.refuses("draft")
	p.api(p.gateway, "POST branches", `{"new_branch_name": "release"}`, nil)
	// More than a page of the timeline comes before the change of base.
	comments := strings.Repeat(`,{"path": "work.txt", "new_position": 1, "body": "Note"}`, 55)[1:]
	p.api(p.ci, "POST pulls/1/reviews", `{"event": "COMMENT", "body": "Notes", "comments": [`+comments+`]}`, nil)
	p.api(p.gateway, "PATCH pulls/1", `{"title": "Work", "base": "release"}`, nil)
	p.refuses("the base was changed after it")
	time.Sleep(time.Second) // Gitea's times are whole seconds.
	p.turnGreen()
	if e := p.merges(); e.Base != "release" {
		t.Errorf("merged into %s", e.Base)
	}
}

func TestGiteaProtectedPaths(t *testing.T) {
	p := newGiteaPR(t)
	var readme struct{ SHA string }
	p.api(p.gateway, "GET contents/README.md", "", &readme)
	files := []string{newFile(".gitea/workflows/ci.yml"), fmt.Sprintf(`{"operation": "rename", "from_path": "README.md", "path": "z.md", "sha": %q}`, readme.SHA)}
	for i := range 50 { // These fill the first page.
		files = append(files, newFile(fmt.Sprint(".a/", i)))
	}
	p.push(files...)
	p.ask = func(string) error { t.Error("an operator was asked while other gates had not passed"); return nil }
	p.refuses("test has not reported")

	p.turnGreen()
	p.ask = func(command string) error { return fault.New(fault.Forbidden, "not now: %s", command) }
	_, err := p.merge()
	mentions(t, err, "not now", p.head, `".gitea/workflows/ci.yml" "README.md"`)

	p.ask = func(string) error { p.report("test", "failure"); return nil }
	p.refuses(`test ended as "failure"`)
	p.report("test", "success")
	p.ask = func(string) error { return nil }
	if e := p.merges(); e.Approval != "approval-1" || len(e.ProtectedPaths) != 2 {
		t.Errorf("the evidence is %+v", e)
	}
}

func TestGiteaChangesDuringAMerge(t *testing.T) {
	p := newGiteaPR(t)
	p.turnGreen()
	p.intercept.Store(new(interceptor(func(w http.ResponseWriter, r *http.Request, gitea http.Handler) {
		if !isMergeCall(r) {
			gitea.ServeHTTP(w, r)
			return
		}
		p.commit(`"branch": "topic"`, newFile("unreviewed.txt"))
		// Once Gitea has taken the push in, only the named commit stands in the way.
		body, _ := io.ReadAll(r.Body)
		status := http.StatusMethodNotAllowed
		for ; status == http.StatusMethodNotAllowed; time.Sleep(100 * time.Millisecond) {
			status, _ = p.gateway.Try(t, "POST /repos/"+p.name+"/pulls/1/merge", string(body))
		}
		w.WriteHeader(status)
	})))
	p.refuses("the forge answered 409")
	p.intercept.Store(nil)
	p.refuses("but this sandbox last pushed")

	p.push(newFile("more.txt"))
	p.turnGreen()
	p.api(p.gateway, "POST branches", `{"new_branch_name": "release"}`, nil)
	p.onRecord = func() error {
		p.api(p.gateway, "PATCH pulls/1", `{"base": "release"}`, nil)
		return nil
	}
	p.refuses("the base changed while")
}

func TestGiteaFailingAtEachStep(t *testing.T) {
	p := newGiteaPR(t)
	p.turnGreen()
	p.onRecord = func() error { return errors.New("the disk is full") }
	if _, err := p.merge(); p.isMerged() || err == nil || !strings.Contains(err.Error(), "the disk is full") {
		t.Fatalf("with no record, got %v", err)
	}
	p.onRecord = nil

	// Nothing changes from step to step, so Gitea is asked each question once.
	var answers sync.Map
	replay := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer, ok := answers.Load(r.RequestURI)
		if !ok {
			_, answer = p.gateway.Try(t, r.Method+" "+strings.TrimPrefix(r.RequestURI, "/api/v1"), "")
			answers.Store(r.RequestURI, answer)
		}
		_, _ = io.WriteString(w, answer.(string))
	})
	for name, fail := range map[string]interceptor{
		"an error": func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			http.Error(w, `{"message": "bad `+p.gateway.Token+`"}`, http.StatusInternalServerError)
		},
		"a web page": func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { _, _ = io.WriteString(w, "<html>") },
		"half an answer": func(w http.ResponseWriter, r *http.Request, gitea http.Handler) {
			whole := httptest.NewRecorder()
			if !isMergeCall(r) {
				gitea.ServeHTTP(whole, r)
			}
			_, _ = w.Write(whole.Body.Bytes()[:whole.Body.Len()/2])
		},
	} {
		var reachedMerge atomic.Bool
		for step := int32(1); !reachedMerge.Load(); step++ {
			var seen atomic.Int32
			p.intercept.Store(new(interceptor(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
				if seen.Add(1) != step {
					replay.ServeHTTP(w, r)
					return
				}
				reachedMerge.Store(isMergeCall(r))
				fail(w, r, replay)
			})))
			_, err := p.merge()
			if err == nil || strings.Contains(err.Error(), p.gateway.Token) {
				t.Fatalf("with %s at step %d, got %v", name, step, err)
			}
			mentions(t, err, map[bool]string{false: "cannot be checked", true: "did not confirm"}[reachedMerge.Load()])
		}
	}

	if p.isMerged() {
		t.Fatal("it was merged")
	}

	// The forge is busy at first. Then it merges, and its answer is lost.
	var wasBusy atomic.Bool
	p.intercept.Store(new(interceptor(func(w http.ResponseWriter, r *http.Request, gitea http.Handler) {
		if isMergeCall(r) && !wasBusy.Swap(true) {
			http.Error(w, `{"message": "Please try again later"}`, http.StatusMethodNotAllowed)
			return
		} else if isMergeCall(r) {
			gitea.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		gitea.ServeHTTP(w, r)
	})))
	p.merges()
}

func TestGiteaCreateAndForks(t *testing.T) {
	p := newGiteaPR(t)
	create := func(request wire.PullCreate) error {
		request.Remote = p.remote
		return p.post(wire.PullCreatePath, request, new(wire.PullCreated))
	}
	mentions(t, create(wire.PullCreate{Branch: "topic", Title: "Again"}), "already has a pull request", "/pulls/1")
	mentions(t, create(wire.PullCreate{Branch: "unpushed", Title: "Work"}), "git push -u origin HEAD")
	mentions(t, create(wire.PullCreate{Branch: "main", Title: "Work"}), "the base itself")
	mentions(t, create(wire.PullCreate{Branch: "topic"}), "needs a title")

	p.api(p.gateway, "POST branches", `{"new_branch_name": "idea", "old_ref_name": "topic"}`, nil)
	p.must(create(wire.PullCreate{Branch: "idea", Title: "Idea", Draft: true}))
	_, err := Merge(t.Context(), p.testGuard, p.forge, MergeRequest{Repository: p.name, Number: 2})
	mentions(t, err, "is a draft")

	// The fork's branch has the same name and commit as the sandbox's.
	p.api(p.ci, "POST forks", "{}", nil)
	p.api(p.ci, "POST pulls", `{"title": "Fork", "base": "main", "head": "`+p.ci.Name+`:topic"}`, nil)
	_, err = Merge(t.Context(), p.testGuard, p.forge, MergeRequest{Repository: p.name, Number: 3})
	mentions(t, err, "from a fork")

	p.turnGreen()
	_, err = Merge(t.Context(), p.testGuard, p.forge, MergeRequest{Repository: p.name, Number: 1, Method: "squash"})
	mentions(t, err, "the method here is merge")
	_, err = Merge(t.Context(), p.testGuard, p.forge, MergeRequest{Repository: p.name, Number: 1, Head: "0123"})
	mentions(t, err, "as the request says")
	p.forge.Merge().Method = "squash"
	p.merges()
}
