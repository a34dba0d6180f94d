package gitgate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/sandgate/sandgate/gateway/egress/internal/forge"
	"github.com/sandgate/sandgate/gateway/egress/internal/lfs"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/policy"
)

const (
	// maxLFSRequest has room for some 2,800 objects. git-lfs asks for 100 at a time.
	maxLFSRequest  = 256 << 10
	maxLFSResponse = 16 << 20
)

// An lfsExchange is one request from git-lfs and its response.
type lfsExchange struct {
	*exchange
	sealer lfs.Sealer
}

func (x lfsExchange) serve() {
	var failure *fault.Error
	action, oid, _ := strings.Cut(x.lfsPath, "/")
	switch request := x.r.Method + " " + x.lfsPath; {
	case request == "POST objects/batch":
		failure = x.batch()
	case request == "POST locks/verify":
		failure = x.verifyLocks()
	case request == "GET locks":
		failure = x.listLocks()
	case lfs.IsOID(oid) && transferMethods[action] == x.r.Method:
		failure = x.transfer(action, oid)
	default:
		failure = x.refuse(ruleLFS, "Of Git LFS, only downloads, uploads and reading locks pass the gateway. Ask the operator to lock or unlock a file.")
	}
	if failure != nil {
		x.fail(failure)
	}
}

func (x *exchange) answerLFS(status int, message any) {
	x.drain()
	x.w.Header().Set("Content-Type", lfs.MediaType)
	x.w.WriteHeader(status)
	_ = json.NewEncoder(x.w).Encode(message)
}

// batch asks the forge where objects are, and answers with addresses at the gate in place of the forge's.
func (x lfsExchange) batch() *fault.Error {
	request, err := lfs.Decode[lfs.BatchRequest](x.body, maxLFSRequest)
	if err == nil {
		err = request.Check()
	}
	if err != nil {
		return x.refuse(ruleLFS, "This Git LFS request cannot be read: %v.", err)
	}
	x.op = "batch " + request.Operation
	if request.Operation == lfs.Upload {
		if refusal := x.checkUpload(request.Ref.Name); refusal != nil {
			return refusal
		}
	}
	response, err := askLFS[lfs.BatchResponse](x, "objects/batch", request)
	if err != nil {
		return x.reportLFSError(err)
	}
	for i, object := range response.Objects {
		response.Objects[i] = x.conceal(object, request)
	}
	x.report(forge.Event{Status: http.StatusOK})
	x.answerLFS(http.StatusOK, response)
	return nil
}

// checkUpload judges an upload as a push to ref. That is only the client's word, and
// may be empty; the push that makes use of the objects is judged by what it really updates.
func (x lfsExchange) checkUpload(ref string) *fault.Error {
	if !x.listed {
		return x.refuseUnlistedPush()
	}
	if len(ref) > maxRef {
		return x.refuse(ruleLFS, "%.120q is not the name of a ref.", ref)
	}
	if err := x.guard.Push(policy.Push{Repository: x.repository, LFS: true, Updates: []policy.RefUpdate{{Ref: ref}}}); err != nil {
		return fault.From(err)
	}
	return nil
}

// conceal returns an object of the forge's answer with nothing in it that could be a credential.
func (x lfsExchange) conceal(object lfs.Object, request lfs.BatchRequest) lfs.Object {
	safe := lfs.Object{Pointer: object.Pointer, Authenticated: true, Actions: map[string]lfs.Action{}}
	if e := object.Error; e != nil {
		safe.Error = &lfs.Error{Code: e.Code, Message: fmt.Sprintf("sandgate: %s answered %s for this object", x.forge.URL.Host, http.StatusText(e.Code))}
		return safe
	}
	for name, action := range object.Actions {
		if name != request.Operation && (name != lfs.Verify || request.Operation != lfs.Upload) {
			continue
		}
		ticket := x.sealer.Seal(lfs.Ticket{Action: action, Size: object.Size, Ref: request.Ref.Name}, lfs.Purpose{Repository: x.repository, Action: name, OID: object.OID})
		gate := url.URL{Scheme: "http", Host: x.r.Host, Path: x.forge.URL.Path + "/" + x.repository + ".git/info/lfs/" + name + "/" + object.OID}
		action.Href, action.Header = gate.String(), map[string]string{lfs.TicketHeader: ticket}
		safe.Actions[name] = action
	}
	return safe
}

// verifyLocks answers the question that git-lfs asks before each push.
func (x lfsExchange) verifyLocks() *fault.Error {
	request, err := lfs.Decode[lfs.LocksRequest](x.body, maxLFSRequest)
	if err != nil {
		return x.refuse(ruleLFS, "This Git LFS request cannot be read: %v.", err)
	}
	return x.relayLocks(askLFS[lfs.LocksResponse](x, "locks/verify", request))
}

func (x lfsExchange) listLocks() *fault.Error {
	asked, query := x.r.URL.Query(), url.Values{}
	for _, name := range []string{"path", "id", "cursor", "limit", "refspec"} {
		if asked.Has(name) {
			query.Set(name, asked.Get(name))
		}
	}
	return x.relayLocks(askLFS[lfs.LocksResponse](x, "locks?"+query.Encode(), nil))
}

func (x lfsExchange) relayLocks(locks lfs.LocksResponse, err error) *fault.Error {
	x.op = "locks"
	if bad, ok := errors.AsType[*statusError](err); ok && (bad.status == http.StatusNotFound || bad.status == http.StatusNotImplemented) {
		// This tells git-lfs to push without locks. It is no failure.
		x.report(forge.Event{Status: bad.status})
		return fault.New(fault.NotFound, "%s keeps no Git LFS locks for %s", x.forge.URL.Host, x.repository)
	}
	if err != nil {
		return x.reportLFSError(err)
	}
	x.report(forge.Event{Status: http.StatusOK})
	x.answerLFS(http.StatusOK, locks)
	return nil
}

// lfsURL is the address of the repository's LFS server, with a final slash.
func (x lfsExchange) lfsURL() string {
	return x.forge.URL.String() + "/" + x.repository + ".git/info/lfs/"
}

// askLFS posts a message to the forge's LFS server, or makes a GET if message is nil.
func askLFS[Response any](x lfsExchange, path string, message any) (answer Response, err error) {
	method, body := http.MethodGet, []byte(nil)
	if message != nil {
		method = http.MethodPost
		body, _ = json.Marshal(message)
	}
	request, err := http.NewRequestWithContext(x.r.Context(), method, x.lfsURL()+path, bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	request.Header = lfsHeader(lfs.MediaType)
	if err := x.authorize(request); err != nil {
		return answer, err
	}
	response, err := x.forge.Transport.RoundTrip(request)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return answer, newStatusError(response)
	}
	if answer, err = lfs.Decode[Response](response.Body, maxLFSResponse); err != nil {
		return answer, fault.New(fault.Unreachable, "the Git LFS answer of %s cannot be read: %v", x.forge.URL.Host, err)
	}
	return answer, nil
}

func lfsHeader(mediaType string) http.Header {
	return http.Header{"User-Agent": {"git-lfs/3 (sandgate)"}, "Accept": {mediaType}, "Content-Type": {mediaType}}
}

// reportLFSError is reportUpstreamError for the forge's LFS server.
func (x lfsExchange) reportLFSError(err error) *fault.Error {
	if failure, ok := errors.AsType[*fault.Error](err); ok {
		x.report(forge.Event{Reason: failure.Message})
		return failure
	}
	failure := x.reportUpstreamError(err)
	if failure.Code == fault.NotFound {
		failure.Message += ", or has Git LFS turned off"
	}
	return failure
}
