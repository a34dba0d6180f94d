package apigate

import (
	"net/http"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/fault"
)

func TestReadsAreNormalisedAndGetTheirOwnToken(t *testing.T) {
	f := newFixture(t, nil, "beta")
	for _, c := range []struct{ target, sent, token string }{
		{"/repos/acme/app/pulls?state=open&page=2", "/repos/acme/app/pulls?page=2&state=open", "acme-token"},
		{"/api/v3/repos/Beta/lib", "/repos/Beta/lib", "beta-token"},
		{"/repos//acme/./app/%70ulls/", "/repos/acme/app/pulls", "acme-token"},
		{"/repos/acme/app/branches/fix%2Fone", "/repos/acme/app/branches/fix%2Fone", "acme-token"},
		{"/repos/acme/app/contents/a%3Fb%23c", "/repos/acme/app/contents/a%3Fb%23c", "acme-token"},
		{"/repos/acme/app/../../other/app", "/repos/other/app", ""},
		{"/repos/acme/app/%2e%2e/%2E%2E/other/app", "/repos/other/app", ""},
		{"/repos/acme%2Fapp/pulls", "/repos/acme%2Fapp/pulls", ""},
		{"/repositories/7", "/repositories/7", ""},
		{"/user/repos", "/user/repos", ""},
		{"/search/code?q=x", "/search/code?q=x", ""},
		{"/user", "/user", "acme-token"},
		{"/api/v3/", "/", "acme-token"},
	} {
		got := f.passes(t, "GET "+c.target, "dropped")
		equal(t, c.target, got.line, "GET /api/v3"+c.sent)
		equal(t, c.target+"'s token", got.token, c.token)
		equal(t, c.target+"'s body", got.body, "")
		equal(t, "what was judged", f.guard.asked[len(f.guard.asked)-1].URL, c.sent)
	}
}

func TestAWriteIsSentAsItWasJudged(t *testing.T) {
	f := newFixture(t, nil)
	got := f.passes(t, "POST /repos/acme/app/pulls/1/reviews", `{"event":"APPROVE", "\u0065vent":"COMMENT", "body":"<é>"}`,
		"Content-Type: application/x-www-form-urlencoded", "Cookie: a=b", "Sudo: root", "Accept: text/plain")
	equal(t, "the body", got.body, `{"body":"<é>","event":"COMMENT"}`)
	equal(t, "what was judged", string(f.guard.asked[0].Body), got.body)
	equal(t, "the token", got.token, "acme-token")
	equal(t, "the type", got.header.Get("Content-Type"), "application/json; charset=utf-8")
	equal(t, "Accept", got.header.Get("Accept"), "text/plain")
	equal(t, "other headers", got.header.Get("Cookie")+got.header.Get("Sudo"), "")
	equal(t, "the reported status", f.guard.events[0].Status, http.StatusOK)
	f.passes(t, "DELETE /repos/acme/app/issues/1/labels/area%2Fui", "")
}

func TestReactionsAndLinksBetweenIssuesPass(t *testing.T) {
	f := newFixture(t, nil)
	for request, body := range map[string]string{
		"POST issues/1/reactions":                   `{"content":"+1"}`,
		"POST pulls/comments/1/reactions":           `{"content":"eyes"}`,
		"DELETE issues/comments/1/reactions/2":      "",
		"POST issues/1/sub_issues":                  `{"replace_parent":true,"sub_issue_id":2}`,
		"DELETE issues/1/sub_issue":                 `{"sub_issue_id":2}`,
		"PATCH issues/1/sub_issues/priority":        `{"after_id":3,"sub_issue_id":2}`,
		"POST issues/1/dependencies/blocked_by":     `{"issue_id":2}`,
		"DELETE issues/1/dependencies/blocked_by/2": "",
	} {
		equal(t, request, f.passes(t, strings.Replace(request, " ", " /repos/acme/app/", 1), body).body, body)
		f.refuses(t, ruleRepository, strings.Replace(request, " ", " /repos/other/app/", 1), body)
	}
}

func TestRESTRefusals(t *testing.T) {
	f := newFixture(t, nil)
	const app = " /repos/acme/app/"
	for rule, requests := range map[string][][2]string{
		ruleWrite: {
			{"PUT" + app + "pulls/1/merge-async"}, {"POST" + app + "issues/1/../../merges"}, {"PATCH" + app + "pulls/1%2Fmerge"},
			{"PATCH" + app + "pulls/%23"}, {"PATCH /repos/acme/app"}, {"POST /repositories/7/issues"}, {"POST /user/keys"},
			{"put" + app + "pulls/1/merge"}, {"OPTIONS" + app + "pulls"},
			{"POST" + app + "pulls/1/reviews", `{"event":"APPROVE"}`},
			{"POST" + app + "pulls/1/reviews", `{"event":"COMMENT","event":"APPROVE"}`},
			{"POST" + app + "pulls/1/reviews", `{"event":"COMMENT","Event":"APPROVE"}`},
			{"POST" + app + "pulls/1/reviews/2/events", `{"event":"APPROVE"}`},
			{"POST" + app + "issues", `{"_method":"DELETE"}`},
		},
		ruleRepository: {{"POST /repos/other/app/issues", `{"title":"x"}`}},
		ruleSecret:     {{"GET" + app + "hooks"}, {"GET" + app + "Secret-Scanning/alerts"}, {"GET" + app + "actions%2Frunners/downloads"}},
		ruleUnreadable: {
			{"GET" + app + "pulls/1/merge?_method=PUT"}, {"GET" + app + "pulls?a=1;_method=PUT"}, {"GET /user?Sudo=root"},
			{"GET" + app + "..%2F..%2Fother/app"}, {"GET" + app + "%252e%252e/x"}, {"GET" + app + "..%5Cx"}, {"GET" + app + "a%00"},
			{"GET /GraphQL?query=x"}, {"GET /graphql.json"}, {"GET /api/v3/api/graphql"}, {"GET /" + strings.Repeat("a", maxURL)},
			{"POST" + app + "pulls/1/reviews?event=APPROVE", `{"event":"COMMENT"}`},
			{"POST" + app + "issues", "title=x"}, {"POST" + app + "issues", "{}{}"}, {"POST" + app + "issues", "null"},
			{"POST" + app + "issues", `{"body":"` + strings.Repeat("a", maxRequest) + `"}`},
		},
	} {
		for _, r := range requests {
			f.refuses(t, rule, r[0], r[1])
		}
	}
	f.refuses(t, ruleUnreadable, "GET"+app+"pulls/1/merge", "", "X-HTTP-Method-Override: PUT")
	f.refuses(t, ruleUnreadable, "POST"+app+"issues", "{}", "Content-Encoding: gzip")
}

func TestThePolicySpeaksFirst(t *testing.T) {
	f := newFixture(t, nil)
	f.guard.denial = fault.New(fault.Denied, "no")
	for _, line := range []string{"PUT /repos/acme/app/pulls/1/merge", "POST /repos/acme/app/issues", "GET /user"} {
		w := f.do(line, "{}")
		equal(t, line, w.Body.String(), `{"message":"no"}`+"\n")
		equal(t, "the status", w.Code, http.StatusForbidden)
	}
	w := f.do("POST /graphql", graphQL(`mutation { mergePullRequest(input: {}) { x } }`, ""))
	equal(t, "GraphQL's answer", w.Body.String(), `{"errors":[{"type":"FORBIDDEN","message":"no"}]}`+"\n")
	equal(t, "requests sent", len(f.take()), 0)
	equal(t, "events beside the guard's own", len(f.guard.events), 0)
}
