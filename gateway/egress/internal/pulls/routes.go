package pulls

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/sandgate/sandgate/gateway/egress/internal/forge"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/wire"
	"github.com/sandgate/sandgate/policy"
)

const (
	maxRequest = 1 << 20
	// maxInFlight limits one sandbox's concurrent requests, and so its memory. Others wait.
	maxInFlight = 4
)

type handler struct {
	forges []*forge.Forge
	guard  forge.Guard
	slots  chan struct{}
}

// New returns the handler of one sandbox's requests to [wire.PullsHost].
func New(forges []*forge.Forge, guard forge.Guard) http.Handler {
	return &handler{forges: forges, guard: guard, slots: make(chan struct{}, maxInFlight)}
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	select {
	case h.slots <- struct{}{}:
		defer func() { <-h.slots }()
	case <-r.Context().Done():
		return
	}
	result, err := h.serve(r)
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		failure := asFault(err)
		w.WriteHeader(statusOf(failure.Code))
		_ = json.NewEncoder(w).Encode(failure.Reply())
		return
	}
	_ = json.NewEncoder(w).Encode(result)
}

func (h *handler) serve(r *http.Request) (any, error) {
	var request struct {
		wire.PullCreate
		Number int `json:"number"`
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, maxRequest+1))
	switch {
	case r.Method != http.MethodPost:
		return nil, fault.New(fault.BadInput, "%s takes only POST", wire.PullsHost)
	case len(body) > maxRequest:
		return nil, fault.New(fault.TooLarge, "the request is larger than %d MiB: shorten the body", maxRequest>>20)
	case err != nil || json.Unmarshal(body, &request) != nil:
		return nil, fault.New(fault.BadInput, "the request must be one JSON object")
	case request.Number < 0 || request.Number == 0 && request.Branch == "":
		return nil, fault.New(fault.BadInput, "name a branch, or the number of a pull request")
	}
	f, name, err := findRemote(h.forges, request.Remote)
	if err != nil {
		return nil, err
	}
	repo, err := newRepository(h.guard.Begin(), f, name)
	if err != nil {
		return nil, err
	}
	ctx, ref := r.Context(), wire.PullRef{Branch: request.Branch, Number: request.Number}
	switch r.URL.Path {
	case wire.PullCreatePath:
		return repo.serveCreate(ctx, request.PullCreate)
	case wire.PullStatusPath:
		return repo.serveStatus(ctx, ref)
	case wire.PullMergePath:
		return repo.serveMerge(ctx, ref)
	}
	return nil, fault.New(fault.NotFound, "%.100q is not a route for pull requests", r.URL.Path)
}

// guarded runs send if the policy allows call, the API request that it amounts to, and records how it ended.
func guarded[T any](ctx context.Context, r *repository, call policy.APIRequest, send func() (T, error)) (result T, err error) {
	ask := forge.PostponeApproval(r.guard, r.forge)
	if err = r.guard.API(call); err == nil {
		err = ask(ctx)
	}
	if err != nil {
		return result, err
	}
	start := time.Now()
	result, err = send()
	event := forge.Event{Kind: audit.API, What: call.Method + " " + call.URL, Status: http.StatusOK, Duration: time.Since(start)}
	if err != nil {
		if event.Status = statusOf(asFault(err).Code); event.Status >= http.StatusInternalServerError {
			event.Reason = err.Error()
		}
	}
	r.guard.Report(event)
	return result, err
}

func (r *repository) serveCreate(ctx context.Context, request wire.PullCreate) (wire.PullCreated, error) {
	switch {
	case strings.TrimSpace(request.Title) == "":
		return wire.PullCreated{}, fault.New(fault.BadInput, "a pull request needs a title")
	case request.Branch == "" || strings.Contains(request.Branch+request.Base, ":"):
		return wire.PullCreated{}, fault.New(fault.BadInput, "the head and the base must be branches of %s", r.name)
	}
	body, _ := json.Marshal(newPull{Title: request.Title, Body: request.Body, Head: request.Branch, Base: request.Base})
	call := policy.APIRequest{Method: http.MethodPost, URL: "/repos/" + r.name + "/pulls", Body: body}
	return guarded(ctx, r, call, func() (created wire.PullCreated, err error) {
		if request.Base == "" {
			if request.Base, err = r.client.DefaultBranch(ctx); err != nil {
				return created, err
			}
		}
		if request.Base == request.Branch {
			return created, fault.New(fault.BadInput, "%.200q is the base itself: commit on a new branch, and push that", request.Branch)
		}
		created, err = r.client.Create(ctx, request)
		if answer, ok := errors.AsType[*statusError](err); ok && answer.status < http.StatusInternalServerError {
			return created, r.explainCreate(ctx, request, answer)
		}
		return created, err
	})
}

// newPull is the body that opens a pull request.
type newPull struct {
	Title string `json:"title"`
	Body  string `json:"body"`
	Head  string `json:"head"`
	Base  string `json:"base,omitempty"`
}

func (r *repository) explainCreate(ctx context.Context, request wire.PullCreate, answer *statusError) error {
	if number, _ := r.client.Find(ctx, request.Branch); number > 0 {
		if pr, err := r.client.Get(ctx, number); err == nil && pr.State == stateOpen && pr.Base == request.Base {
			return fault.New(fault.Conflict, "the branch already has a pull request, which each push updates: %s", pr.URL)
		}
	}
	if answer.status == http.StatusNotFound || answer.status == http.StatusUnprocessableEntity {
		return fault.New(fault.BadInput, "%v. Check that the base %.200q exists, and that %.200q has been pushed with `git push -u origin HEAD`", answer, request.Base, request.Branch)
	}
	return answer
}

func (r *repository) numberOf(ctx context.Context, ref wire.PullRef) (int, error) {
	if ref.Number > 0 {
		return ref.Number, nil
	}
	number, err := r.client.Find(ctx, ref.Branch)
	if err == nil && number == 0 {
		err = fault.New(fault.NotFound, "the branch %.200q has no pull request in %s: open one with `sandgate-pr create`, or give a number", ref.Branch, r.name)
	}
	return number, err
}

func (r *repository) serveStatus(ctx context.Context, ref wire.PullRef) (wire.PullStatus, error) {
	call := policy.APIRequest{Method: http.MethodGet, URL: strings.TrimSuffix(r.route(ref.Number), "/0")}
	return guarded(ctx, r, call, func() (wire.PullStatus, error) {
		number, err := r.numberOf(ctx, ref)
		if err != nil {
			return wire.PullStatus{}, err
		}
		return r.status(ctx, number)
	})
}

func (r *repository) serveMerge(ctx context.Context, ref wire.PullRef) (wire.PullMerged, error) {
	number, err := r.numberOf(ctx, ref)
	if failure, ok := errors.AsType[*fault.Error](err); ok && failure.Code == fault.NotFound {
		return wire.PullMerged{}, err
	} else if err != nil {
		return wire.PullMerged{}, (&attempt{repository: r}).refuse(audit.MergeDecision, unknown(err))
	}
	return guarded(ctx, r, r.mergeCall(number), func() (wire.PullMerged, error) {
		return r.merge(ctx, MergeRequest{Repository: r.name, Number: number})
	})
}

func asFault(err error) *fault.Error {
	answer, ok := errors.AsType[*statusError](err)
	if !ok {
		return fault.From(err)
	}
	code := map[int]fault.Code{http.StatusNotFound: fault.NotFound, http.StatusForbidden: fault.Forbidden}[answer.status]
	return &fault.Error{Code: cmp.Or(code, fault.Unreachable), Message: fmt.Sprint(answer)}
}

func statusOf(code fault.Code) int {
	switch code {
	case fault.BadInput:
		return http.StatusBadRequest
	case fault.NotFound:
		return http.StatusNotFound
	case fault.Conflict:
		return http.StatusConflict
	case fault.TooMany:
		return http.StatusTooManyRequests
	case fault.TooLarge:
		return http.StatusRequestEntityTooLarge
	case fault.Unreachable, fault.Unavailable, fault.Internal:
		return http.StatusBadGateway
	default:
		return http.StatusForbidden
	}
}
