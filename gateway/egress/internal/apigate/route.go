package apigate

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

var (
	repositoryName = regexp.MustCompile(`^[\w-][\w.-]{0,99}/[\w.-]{1,100}$`)
	parameterName  = regexp.MustCompile(`^[A-Za-z][\w.\[\]-]*$`)
	// doubleEscaped matches a dot, slash or backslash that a second URL decoding would produce.
	doubleEscaped = regexp.MustCompile(`(?i)%(25)*(2e|2f|5c)`)
)

// A route is the unescaped segments of a path below the API's root. No segment is
// empty, "." or "..", but one may contain a slash, as a branch or label name can.
type route []string

func parseRoute(escaped string) (route, error) {
	var r route
	for part := range strings.SplitSeq(escaped, "/") {
		plain, err := url.PathUnescape(part)
		switch {
		case err != nil || plain != "." && plain != ".." && ambiguous(plain):
			return nil, refuse(ruleUnreadable, "The part %q of the path can be read in more than one way.", part)
		case plain == "..":
			r = r[:max(len(r)-1, 0)]
		case plain != "" && plain != ".":
			r = append(r, plain)
		}
	}
	switch {
	case r.matches("api/graphql"):
		r = r[1:]
	case r.matches("api/v3/**"):
		r = r[2:]
	}
	// Refuse other spellings of the GraphQL path, which would be checked as REST reads.
	if whole := strings.ToLower(strings.Join(r, "/")); !r.isGraphQL() &&
		(strings.HasPrefix(whole, "graphql") || strings.HasPrefix(whole, "api/")) {
		return nil, refuse(ruleUnreadable, "%s is not a route of the API.", r)
	}
	return r, nil
}

func ambiguous(part string) bool {
	pieces := strings.Split(part, "/")
	return slices.Contains(pieces, "..") || slices.Contains(pieces, ".") || len(pieces) > 1 && slices.Contains(pieces, "") ||
		strings.Contains(part, `\`) || strings.ContainsFunc(part, unicode.IsControl) || doubleEscaped.MatchString(part)
}

// String returns the escaped path.
func (r route) String() string {
	parts := make([]string, len(r))
	for i, part := range r {
		parts[i] = url.PathEscape(part)
	}
	return "/" + strings.Join(parts, "/")
}

func (r route) isGraphQL() bool { return len(r) == 1 && r[0] == "graphql" }

// repository splits a route of the form repos/OWNER/NAME/…
func (r route) repository() (name string, below route, ok bool) {
	if !r.matches("repos/*/*/**") {
		return "", nil, false
	}
	name = r[1] + "/" + r[2]
	return name, r[3:], repositoryName.MatchString(name)
}

// matches reports whether r matches pattern, in which # is a number, * is any
// one segment, and a final ** is zero or more segments.
func (r route) matches(pattern string) bool {
	wanted := strings.Split(pattern, "/")
	for i, want := range wanted {
		switch {
		case want == "**":
			return true
		case i == len(r):
			return false
		case want == "*", want == "#" && strings.Trim(r[i], "0123456789") == "":
		case want == "#" || want != r[i]:
			return false
		}
	}
	return len(r) == len(wanted)
}

// parseQuery parses a query, and refuses parameters that override the method or the identity.
func parseQuery(raw string) (url.Values, error) {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return nil, refuse(ruleUnreadable, "The URL's query cannot be read: %v.", err)
	}
	for name := range query {
		if !parameterName.MatchString(name) || inList("access_token token client_secret sudo", strings.ToLower(name)) {
			return nil, refuse(ruleUnreadable, "The parameter %q is not passed on. Send the request without it.", name)
		}
	}
	return query, nil
}

func inList(list, word string) bool { return slices.Contains(strings.Fields(list), word) }
