package apigate

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/gateway/egress/internal/forge"
)

// A writeRoute is an allowed write below repos/OWNER/NAME, with the keys that its body may have.
type writeRoute struct{ methods, pattern, keys string }

const issueKeys = "title body labels assignee assignees milestone type"

func writeRoutes() []writeRoute {
	routes := []writeRoute{
		{"POST", "pulls", "title body head head_repo base draft issue maintainer_can_modify"},
		{"PATCH", "pulls/#", "title body state base maintainer_can_modify"},
		{"POST DELETE", "pulls/#/requested_reviewers", "reviewers team_reviewers"},
		{"POST", "pulls/#/reviews", "body event commit_id comments"},
		{"POST", "pulls/#/comments", "body commit_id path position side line start_line start_side in_reply_to subject_type"},
		{"POST", "pulls/#/comments/#/replies", "body"},
		{"PATCH", "pulls/comments/#", "body"},
		{"POST", "issues", issueKeys},
		{"PATCH", "issues/#", issueKeys + " state state_reason"},
		{"POST", "issues/#/comments", "body"},
		{"PATCH", "issues/comments/#", "body"},
		{"POST PUT", "issues/#/labels", "labels"},
		{"DELETE", "issues/#/labels/*", ""},
		{"POST DELETE", "issues/#/assignees", "assignees"},
		{"POST", "issues/#/sub_issues", "sub_issue_id replace_parent"},
		{"DELETE", "issues/#/sub_issue", "sub_issue_id"},
		{"PATCH", "issues/#/sub_issues/priority", "sub_issue_id after_id before_id"},
		{"POST", "issues/#/dependencies/blocked_by", "issue_id"},
		{"DELETE", "issues/#/dependencies/blocked_by/#", ""},
	}
	for subject := range strings.FieldsSeq("issues/# issues/comments/# pulls/comments/# comments/# releases/#") {
		routes = append(routes, writeRoute{"POST", subject + "/reactions", "content"}, writeRoute{"DELETE", subject + "/reactions/#", ""})
	}
	return routes
}

const (
	// accountRoutes are read with the token although they name no repository.
	accountRoutes = "user rate_limit meta"
	// secretRoutes are prefixes of the repository routes whose responses contain credentials.
	secretRoutes = "hooks secret-scanning actions/runners import"
)

func (g *gate) admitRead(c *call) error {
	if err := g.checkPolicy(c); err != nil {
		return err
	}
	if c.route.holdsSecrets() {
		return refuse(ruleSecret, "%s can hold credentials, which do not enter a sandbox.", c.route)
	}
	c.forge = g.forgeForRead(c.route)
	return nil
}

func (r route) holdsSecrets() bool {
	_, below, _ := r.repository()
	whole := strings.ToLower(strings.Join(below, "/"))
	return slices.ContainsFunc(strings.Fields(secretRoutes), func(start string) bool { return strings.HasPrefix(whole, start) })
}

// forgeForRead returns the forge whose token is used to read r, or nil to send no token.
func (g *gate) forgeForRead(r route) *forge.Forge {
	if name, _, ok := r.repository(); ok {
		return forge.Find(g.forges, name)
	}
	if len(r) == 0 || len(r) == 1 && inList(accountRoutes, r[0]) {
		return g.forges[0]
	}
	return nil
}

func (g *gate) admitWrite(c *call, body []byte) error {
	var fields object
	var unreadable error
	if len(bytes.TrimSpace(body)) > 0 {
		fields, c.body, unreadable = normalizeJSON(body)
	}
	if err := g.checkPolicy(c); err != nil {
		return err
	}
	name, below, ok := c.route.repository()
	allowed := writeRoutes()
	i := slices.IndexFunc(allowed, func(w writeRoute) bool { return inList(w.methods, c.method) && below.matches(w.pattern) })
	merges := c.method == http.MethodPut && below.matches("pulls/#/merge")
	// Some releases of gh escape the slashes of a ref, and some do not.
	branch, deletes := strings.CutPrefix(strings.Join(below, "/"), "git/refs/heads/")
	deletes = deletes && c.method == http.MethodDelete
	switch {
	case !ok || i < 0 && !merges && !deletes:
		return refuse(ruleWrite, "%s %s is not an allowed write. %s", c.method, c.route, allowedWrites)
	case unreadable != nil:
		return unreadable
	case len(c.query) > 0:
		return refuse(ruleUnreadable, "A write takes its fields in a JSON body, not in the URL.")
	case below.matches("pulls/#/reviews") && fields["event"] != commentEvent:
		return refuseReview()
	case c.method == http.MethodPatch && below.matches("pulls/#") && fields["base"] != nil && g.merges():
		return refuseNewBase()
	}
	switch c.forge = forge.Find(g.forges, name); {
	case c.forge == nil:
		return refuseUnlisted(name)
	case merges:
		return c.admitRESTMerge(name, below[1], fields)
	case deletes:
		return c.admitBranchDeletion(name, branch)
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if !inList(allowed[i].keys, key) {
			return refuse(ruleWrite, "The field %q is not allowed in %s %s, which takes: %s.", key, c.method, c.route, allowed[i].keys)
		}
	}
	return nil
}

const commentEvent = "COMMENT"

// merges reports whether the gateway can merge pull requests on this site.
func (g *gate) merges() bool {
	return slices.ContainsFunc(g.forges, func(f *forge.Forge) bool { return f.Merge() != nil })
}

// refuseNewBase is for a site on which the gateway merges. A merge cannot name its
// base, so a change just after the gates were checked would send it to another branch.
func refuseNewBase() error {
	return refuse(ruleWrite, "A pull request's base cannot be changed here, since its reviews are for that base. Close it, and open one against the other branch.")
}

func refuseReview() error {
	return refuse(ruleWrite, "A review may only comment, as with `gh pr review --comment`. Its verdict is left to a person.")
}

// An object is a JSON object of any shape.
type object = map[string]any

// normalizeJSON decodes one JSON object and encodes it again. This removes
// duplicate keys and unusual escapes, which the forge might read differently.
func normalizeJSON(data []byte) (fields object, encoded []byte, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err = decoder.Decode(&fields)
	if _, end := decoder.Token(); err != nil || fields == nil || !errors.Is(end, io.EOF) {
		return nil, nil, refuse(ruleUnreadable, "The body must be one JSON object.")
	}
	encoded, err = encode(fields)
	return fields, encoded, err
}

func encode(fields object) ([]byte, error) {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(fields)
	return bytes.TrimSpace(b.Bytes()), err
}
