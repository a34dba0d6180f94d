package gitgate

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/gateway/egress/internal/forge"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/policy"
)

// allowedOptions are the push options that may pass. They open or describe a
// merge request, but cannot merge it or change what CI runs.
var allowedOptions = []string{
	"merge_request.create", "merge_request.target", "merge_request.title", "merge_request.description",
	"merge_request.draft", "merge_request.label", "merge_request.unlabel",
}

// quickAction matches a line that starts like one of GitLab's commands, such as /approve, but not like
// the path /api/v1. No list of them is kept, since it grows. GitLab reads the two characters \n as a line break.
var quickAction = regexp.MustCompile(`(?:^|\\[nr]|[\pC\p{Zl}\p{Zp}])[\pZ\pC]*(/[\pL\w]+)(?:$|\\[nr]|[\pZ\pC])`)

// push handles a push. Nothing of it reaches the forge until all its commands have been checked.
func (x *exchange) push() {
	body, length, err := x.decodedBody()
	c := &commands{}
	if err == nil {
		c, err = readCommands(body)
	}
	switch {
	case c.signed:
		x.reject(c, x.refuse(ruleSigned, "A signed push does not pass the gateway. Push with --no-signed; signed commits are fine."))
	case err != nil:
		x.reject(c, x.refuse(ruleProtocol, "This push cannot be read: %v.", err))
	case len(c.updates) == 0:
		// Before a large push, git probes with an empty one.
		x.w.Header().Set("Content-Type", receivePack.mediaType("result"))
	default:
		if refusal := x.checkPush(c); refusal != nil {
			x.reject(c, refusal)
			return
		}
		x.forward(c, body, length)
	}
}

// decodedBody returns the request's body without its encoding, and its length or -1.
func (x *exchange) decodedBody() (io.Reader, int64, error) {
	switch encoding := x.r.Header.Get("Content-Encoding"); encoding {
	case "", "identity":
		return x.body, x.r.ContentLength, nil
	case "gzip", "x-gzip":
		body, err := gzip.NewReader(x.body)
		return body, -1, err
	default:
		return nil, 0, fmt.Errorf("its encoding is %.40q, not gzip", encoding)
	}
}

// checkPush returns why a push is refused, or nil. The policy is asked before the gate's
// own checks, so that the rule id is the same as when a script with this push is denied.
func (x *exchange) checkPush(c *commands) *fault.Error {
	remote, own, err := x.inspectRemote(c.updates)
	if err != nil {
		return x.refuse(ruleDefaultBranch, "The default branch of %s cannot be told, so no push is safe: %s.", x.repository, x.reportUpstreamError(err).Message)
	}
	branch, ok := strings.CutPrefix(remote.head, "refs/heads/")
	if !ok {
		return x.refuse(ruleDefaultBranch, "%s is empty or names no default branch, and a forge may make the first branch that is pushed its default. "+
			"Ask the operator to push the default branch first.", x.repository)
	}
	push := policy.Push{Repository: x.repository, DefaultBranch: branch, Updates: slices.Concat(c.updates, remote.indirect), Options: c.options}
	x.own = own
	for _, u := range own {
		push.Owned = append(push.Owned, branchPrefix+u.Name)
	}
	ask := forge.PostponeApproval(x.guard, x.forge)
	if err := x.guard.Push(push); err != nil {
		return fault.From(err)
	}
	for _, u := range push.Updates {
		if !isBranchOrTag(u.Ref) {
			return x.refuse(ruleRef, "%s is not a plain branch or tag. Push to refs/heads/NAME, as in `git push origin HEAD:my-topic`.", u.Ref)
		}
	}
	if remote.lookalike != "" {
		return x.refuse(ruleRef, "This push names a ref that differs from %s only in letter case or Unicode form, and a forge may take one for the other. Choose another name.", remote.lookalike)
	}
	for _, option := range c.options {
		name, value, _ := strings.Cut(option, "=")
		if !slices.Contains(allowedOptions, name) {
			return x.refuse(ruleOption, "The push option %.100q does not pass the gateway. These do: %s.", name, strings.Join(allowedOptions, ", "))
		}
		if action := quickAction.FindStringSubmatch(value); action != nil && (name == "merge_request.title" || name == "merge_request.description") {
			return x.refuse(ruleOption, "A line of %s starts with %.40q, which GitLab may run as a quick action. Reword the line, or put that word in backticks.", name, action[1])
		}
	}
	return fault.From(ask(x.r.Context()))
}

// isBranchOrTag reports whether ref is a plain branch or tag. Names such as
// refs/heads/refs/heads/main are not, since a forge or a checkout could mistake them for another ref.
func isBranchOrTag(ref string) bool {
	name, ok := strings.CutPrefix(ref, "refs/heads/")
	if !ok {
		name, ok = strings.CutPrefix(ref, "refs/tags/")
	}
	return ok && name != "HEAD" && !strings.HasPrefix(name, "refs/")
}

// forward sends the judged commands, and streams the pack after them.
func (x *exchange) forward(c *commands, pack io.Reader, length int64) {
	head := c.encode()
	if !c.hasPack {
		pack, length = http.NoBody, c.size
	}
	if length >= 0 {
		length += int64(len(head)) - c.size
	}
	end, err := x.beginPush(x.own)
	if err != nil {
		x.report(forge.Event{Reason: err.Error()})
		x.reject(c, fault.From(err))
		return
	}
	// Git waits for the end of the response, so the table is up to date by the time that it exits.
	var accepted map[string]bool
	defer func() {
		end(accepted)
		x.settlePending()
	}()
	response, err := x.send(x.r.Context(), receivePack, http.Header{}, io.MultiReader(bytes.NewReader(head), pack), length)
	if err != nil {
		failure := x.reportUpstreamError(err)
		if failure.Code == fault.Unreachable {
			failure.Message += "; see with `git ls-remote` whether the push landed"
		}
		x.reject(c, failure)
		return
	}
	var rejected []string
	x.relay(response, func(reply io.Reader) { accepted, rejected = readReport(c, reply) })
	x.report(forge.Event{Status: response.StatusCode, Rejected: strings.Join(rejected, " ")})
}
