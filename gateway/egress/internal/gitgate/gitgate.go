// Package gitgate stands between a sandbox's git and a forge. It adds the token
// on the way out, and judges each push by the ref updates in it.
//
// Nothing is forwarded as it came: each request to the forge is built from a
// checked repository name and service, and a push from the commands that were judged.
package gitgate

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/sandgate/sandgate/gateway/egress/internal/forge"
	"github.com/sandgate/sandgate/internal/fault"
)

// The ids of the gate's own refusals, which no policy lifts.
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
	forges []*forge.Forge
	guard  forge.Guard
	open   bool
}

// New returns the handler of git's HTTP requests from one sandbox. The forges,
// of which there is at least one, share a URL, whose path starts each request's.
// If open, a repository that none lists can be fetched, without a token.
func New(forges []*forge.Forge, guard forge.Guard, open bool) http.Handler {
	return &gate{forges: forges, guard: guard, open: open}
}

// An exchange is one request from git and its answer.
type exchange struct {
	route
	w     http.ResponseWriter
	r     *http.Request
	body  *loan
	guard forge.Guard
	began time.Time

	forge  *forge.Forge
	listed bool // whether the forge's token goes with it
}

func (g *gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A forge may start to answer before it has all of the request.
	_ = http.NewResponseController(w).EnableFullDuplex()
	x := &exchange{w: w, r: r, body: &loan{from: r.Body}, guard: g.guard.Begin(), began: time.Now(), forge: g.forges[0]}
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
	case x.service == lfs:
		x.refuseLFS()
	case !x.listed && x.service == receivePack:
		x.fail(x.refuse(ruleRepository, "This sandbox cannot push to %s. The operator can add it to the forge's repositories.", x.repository))
	case !x.listed && !g.open:
		x.fail(x.refuse(ruleRepository, "This sandbox cannot fetch %s. The operator can add it to the forge's repositories, "+
			"or add %s to allow_hosts to let public repositories be fetched.", x.repository, x.forge.URL.Hostname()))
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
	header := http.Header{}
	if x.service == uploadPack {
		header = x.headers("Git-Protocol")
	}
	answer, err := x.ask(x.r.Context(), x.service, header, nil, 0)
	if moved, ok := x.movedTo(err); ok {
		// Git asks again by the new name, which gets the token only if it is listed.
		x.w.Header().Set("Location", moved)
		x.w.WriteHeader(http.StatusFound)
		return
	}
	if err != nil {
		x.fail(x.explain(err))
		return
	}
	x.relay(answer)
}

func (x *exchange) fetch() {
	answer, err := x.ask(x.r.Context(), uploadPack, x.headers("Git-Protocol", "Content-Encoding"), x.body, x.r.ContentLength)
	if err != nil {
		failure := x.explain(err)
		x.drain()
		x.w.Header().Set("Content-Type", uploadPack.mediaType("result"))
		// Git shows no body of an HTTP error here, but it does show this line.
		_, _ = x.w.Write(packets("ERR " + oneLine(failure) + "\n"))
		return
	}
	x.relay(answer)
	x.report(forge.Event{Status: answer.StatusCode})
}

func (x *exchange) refuseLFS() {
	refusal := x.refuse(ruleLFS, "Git LFS does not pass the gateway. Set GIT_LFS_SKIP_SMUDGE=1 to work with the pointer files, and leave large files to the operator.")
	x.drain()
	x.w.Header().Set("Content-Type", "application/vnd.git-lfs+json")
	x.w.WriteHeader(http.StatusForbidden)
	_ = json.NewEncoder(x.w).Encode(struct {
		Message string `json:"message"`
	}{oneLine(refusal)})
}

// refuse records a refusal of the gate's own, and returns it.
func (x *exchange) refuse(rule, format string, args ...any) *fault.Error {
	reason := fmt.Sprintf(format, args...)
	x.report(forge.Event{Rule: rule, Reason: reason})
	return &fault.Error{Code: fault.Denied, Rule: rule, Message: "denied by " + rule + ": " + reason}
}

func (x *exchange) report(e forge.Event) {
	e.Kind, e.What, e.Duration = "fetch", x.repository, time.Since(x.began)
	if x.service == receivePack {
		e.Kind = "push"
	}
	if e.What == "" {
		e.What = x.forge.URL.Host
	}
	x.guard.Report(e)
}

// fail answers with plain text, which git prints. The status is never 401, at
// which git would ask for a password.
func (x *exchange) fail(failure *fault.Error) {
	status := http.StatusBadGateway
	switch failure.Code {
	case fault.Denied, fault.Forbidden:
		status = http.StatusForbidden
	case fault.NotFound:
		status = http.StatusNotFound
	}
	x.drain()
	http.Error(x.w, oneLine(failure), status)
}

// drain reads the rest of the request: git reads no answer until it has sent it all.
func (x *exchange) drain() {
	x.body.recall()
	_, _ = io.Copy(io.Discard, x.r.Body)
}
