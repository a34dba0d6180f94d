// Package gitgate is the proxy between a sandbox's git and a forge. It adds the forge's
// token to requests, and checks the ref updates of each push against the policy.
// It carries Git LFS too.
//
// No request is forwarded as it arrived. Each is rebuilt from the checked
// repository name and service, and a push from its checked commands.
package gitgate

import (
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/sandgate/sandgate/gateway/egress/internal/forge"
	"github.com/sandgate/sandgate/gateway/egress/internal/lfs"
	"github.com/sandgate/sandgate/gateway/internal/branches"
	"github.com/sandgate/sandgate/internal/fault"
)

// The rule ids of the gate's own refusals. No policy can override them.
const (
	ruleRepository    = "git_unlisted_repository"
	ruleProtocol      = "git_bad_request"
	ruleLFS           = "git_lfs"
	ruleRef           = "git_push_ref"
	ruleOption        = "git_push_option"
	ruleSigned        = "git_push_signed"
	ruleDefaultBranch = "git_default_branch_unknown"
	ruleRedirect      = "git_redirect"
)

type gate struct {
	forges      []*forge.Forge
	guard       forge.Guard
	allowPublic bool
	sealer      lfs.Sealer
}

// New returns the handler for git's HTTP requests from one sandbox. There must be at least
// one forge, and all must share a URL, whose path is a prefix of every request's path.
// With allowPublic, a repository that no forge lists can be fetched without a token.
func New(forges []*forge.Forge, guard forge.Guard, allowPublic bool) http.Handler {
	return &gate{forges: forges, guard: guard, allowPublic: allowPublic, sealer: lfs.NewSealer()}
}

// An exchange is one request from git and its response.
type exchange struct {
	route
	w     http.ResponseWriter
	r     *http.Request
	body  *revocableReader
	guard forge.Guard
	start time.Time

	forge  *forge.Forge
	listed bool // whether forge lists the repository, so that its token is sent
	// op is what a Git LFS request does, for the record.
	op string
	// own are the updates of a push that are to the sandbox's own branches. checkPush sets it.
	own []branches.Update
}

func (g *gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A forge may start to answer before it has all of the request.
	_ = http.NewResponseController(w).EnableFullDuplex()
	x := &exchange{w: w, r: r, body: &revocableReader{from: r.Body}, guard: g.guard.Begin(), start: time.Now(), forge: g.forges[0]}
	defer x.drain()

	var err error
	if x.route, err = readRoute(r, x.forge.URL.Path); err != nil {
		x.fail(x.refuse(ruleProtocol, "%v", err))
		return
	}
	if f := forge.Find(g.forges, x.repository); f != nil {
		x.forge, x.listed = f, true
	}
	switch {
	case !x.listed && x.service == receivePack:
		x.fail(x.refuseUnlistedPush())
	case !x.listed && !g.allowPublic:
		x.fail(x.refuse(ruleRepository, "This sandbox cannot fetch %s. The operator can add it to the forge's repositories, "+
			"or add %s to allow_hosts to let public repositories be fetched.", x.repository, x.forge.URL.Hostname()))
	case x.service == largeFiles:
		lfsExchange{x, g.sealer}.serve()
	case x.discovery:
		x.discover()
	case x.service == uploadPack:
		x.fetch()
	default:
		x.push()
	}
}

// discover relays the forge's list of refs or capabilities.
func (x *exchange) discover() {
	x.settlePending() // If a push landed unseen, git will find nothing left to push.
	header := http.Header{}
	if x.service == uploadPack {
		header = x.headers("Git-Protocol")
	}
	response, err := x.send(x.r.Context(), x.service, header, nil, 0)
	if moved, ok := x.movedTo(err); ok {
		// Git retries with the new name, which gets the token only if it is listed.
		x.w.Header().Set("Location", moved)
		x.w.WriteHeader(http.StatusFound)
		return
	}
	if err != nil {
		x.fail(x.reportUpstreamError(err))
		return
	}
	x.relay(response, nil)
}

func (x *exchange) fetch() {
	response, err := x.send(x.r.Context(), uploadPack, x.headers("Git-Protocol", "Content-Encoding"), x.body, x.r.ContentLength)
	if err != nil {
		failure := x.reportUpstreamError(err)
		x.drain()
		x.w.Header().Set("Content-Type", uploadPack.mediaType("result"))
		// At this stage git hides the body of an HTTP error, but prints an ERR packet.
		_, _ = x.w.Write(packets("ERR " + oneLine(failure) + "\n"))
		return
	}
	x.relay(response, nil)
	x.report(forge.Event{Status: response.StatusCode})
}

func (x *exchange) refuseUnlistedPush() *fault.Error {
	return x.refuse(ruleRepository, "This sandbox cannot push to %s. The operator can add it to the forge's repositories.", x.repository)
}

// refuse records a refusal by the gate itself, and returns it as an error.
func (x *exchange) refuse(rule, format string, args ...any) *fault.Error {
	reason := fmt.Sprintf(format, args...)
	x.report(forge.Event{Rule: rule, Reason: reason})
	return &fault.Error{Code: fault.Denied, Rule: rule, Message: "denied by " + rule + ": " + reason}
}

func (x *exchange) report(e forge.Event) {
	e.Kind, e.What, e.Duration = "fetch", x.repository, time.Since(x.start)
	switch x.service {
	case receivePack:
		e.Kind = "push"
	case largeFiles:
		e.Kind, e.Op = "lfs", x.op
	}
	if e.What == "" {
		e.What = x.forge.URL.Host
	}
	x.guard.Report(e)
}

// fail responds with plain text, which git prints, or with the JSON that git-lfs does.
func (x *exchange) fail(failure *fault.Error) {
	if x.service == largeFiles {
		x.answerLFS(statusOf(failure), lfs.Error{Message: oneLine(failure)})
		return
	}
	x.drain()
	http.Error(x.w, oneLine(failure), statusOf(failure))
}

// statusOf never returns 401, because git would then prompt for a password.
func statusOf(failure *fault.Error) int {
	switch failure.Code {
	case fault.Denied, fault.Forbidden:
		return http.StatusForbidden
	case fault.NotFound:
		return http.StatusNotFound
	}
	return http.StatusBadGateway
}

// drain discards the rest of the request. Git reads the response only after it has sent everything.
func (x *exchange) drain() {
	x.body.revoke()
	_, _ = io.Copy(io.Discard, x.r.Body)
}
