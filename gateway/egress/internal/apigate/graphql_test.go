package apigate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func graphQL(query, variables string) string {
	text, _ := json.Marshal(query)
	return fmt.Sprintf(`{"query":%s,"variables":%s}`, text, cmp.Or(variables, "null"))
}

func TestGraphQLRefusals(t *testing.T) {
	f := newFixture(t, nil)
	for rule, bodies := range map[string][]string{
		ruleWrite: {
			graphQL(`mutation { addComment: mergePullRequest(input: {}) { x } }`, ""),
			graphQL(`mutation { addComment(input: {}) { x } ...A } fragment A on Mutation { ...A ... { updateRef(input: {}) { x } } }`, ""),
			graphQL("mutation { addComment(input: {}) { x } # \r deleteRef(input: {}) { x }\n }", ""),
			graphQL(`mutation { notYetInvented(input: {}) @skip(if: true) { x } }`, ""),
			graphQL(`mutation { addPullRequestReview(input: {event: APPROVE}) { x } }`, ""),
			graphQL(`mutation { addPullRequestReview(input: {}) { x } }`, ""),
			graphQL(`mutation($e: E = APPROVE) { addPullRequestReview(input: {event: $e}) { x } }`, `{"E":"COMMENT"}`),
			graphQL(`mutation($e: E = COMMENT) { addPullRequestReview(input: {event: $e}) { x } }`, `{"e":"APPROVE"}`),
			graphQL(`mutation($i: I) { addPullRequestReview(input: $i) { x } }`, `{"i":{"event":"COMMENT","event":"APPROVE"}}`),
			graphQL(`mutation { createIssue(input: {agentAssignment: {}}) { x } }`, ""),
			`{"query":"query A { x } mutation B { createRef(input: {}) { x } }","operationName":"B"}`,
			`{"query":"{ x }","query":"mutation { createRef(input: {}) { x } }"}`,
		},
		ruleRepository: {
			graphQL(`{ a: repository(owner: "acme", name: "app") { id } b: repository(owner: "other", name: "app") { id } }`, ""),
			graphQL(`query($o: String = "acme") { ...F } fragment F on Query { repository(owner: $o, name: "app") { id } }`, `{"o":"other"}`),
			graphQL(`{ relay { repository(owner: "other", name: "app") { id } } }`, ""),
			graphQL(`{ viewer { repository(owner: "acme", name: "app") { id } } }`, ""),
			graphQL(`{ a: user(login: "acme") { ...F } b: user(login: "other") { ...F } } fragment F on User { repository(name: "app") { id } }`, ""),
		},
		ruleSecret: {
			graphQL(`{ node(id: "R") { ... on Repository { name: tempCloneToken } } }`, ""),
			graphQL(`mutation { createIssue(input: {}) { issue { repository { ...F } } } } fragment F on Repository { tempCloneToken }`, ""),
		},
		ruleUnreadable: {
			"", `[{"query":"{ x }"}]`, `query={x}`, `{"query":"{ x }","Query":"mutation { y }"}`, `{"query":["{ x }"]}`,
			`{"query":"{ x }","extensions":{"persistedQuery":{}}}`, `{"query":"{ x }","variables":"{}"}`,
			graphQL(`query A { x } mutation B { y }`, ""), graphQL(`{ x`, ""), graphQL(`{ ...F }`, ""), graphQL(`subscription { x }`, ""),
			graphQL(`{ repository(owner: "acme", owner: "other", name: "app") { id } }`, ""),
			graphQL(`query($o: String = "acme", $o: String = "other") { repository(owner: $o, name: "app") { id } }`, ""),
			graphQL(`query($o: I = {a: $o}) { repository(owner: $o, name: "app") { id } }`, ""),
			graphQL(`mutation { addPullRequestReview(input: {event: APPROVE, event: COMMENT}) { x } }`, ""),
			graphQL(strings.Repeat("{a", maxTokens), ""),
		},
	} {
		for _, body := range bodies {
			f.refuses(t, rule, "POST /graphql", body)
		}
	}
	f.refuses(t, ruleUnreadable, "GET /graphql?query=mutation%7Bx%7D", "")
	f.refuses(t, ruleUnreadable, "POST /api/graphql?query=mutation%7Bx%7D", graphQL("{ x }", ""))
}

func TestOnlyTheChosenOperationIsSent(t *testing.T) {
	f := newFixture(t, nil)
	got := f.passes(t, "POST /graphql", `{"operationName":"A","variables":{"n":12345678901234567890},"query":
		"mutation B { ...M } query A($n: Int) { a: x(s: \"\"\"q\"q\"\"\", n: $n) ...F } # note\n fragment F on Query { y } fragment F on Query { z } fragment M on Mutation { deleteRef }"}`)
	equal(t, "the route", got.line, "POST /api/graphql")
	equal(t, "the body", got.body, `{"query":"query A($n: Int) {\na: x(s: \"q\\\"q\", n: $n)\n...F\n}\nfragment F on Query {\ny\n}\n","variables":{"n":12345678901234567890}}`)
	equal(t, "what was judged", string(f.guard.asked[0].Body), got.body)
}

func TestGraphQLGetsTheTokenOfItsRepository(t *testing.T) {
	f := newFixture(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "token beta-token" {
			fmt.Fprint(w, `{"data":{"node":{"repository":{"nameWithOwner":"beta/lib"}}}}`)
		}
	}, "beta")
	for query, want := range map[string]string{
		`{ viewer { login } }`:                                                                 "acme-token",
		`{ repository(owner: "beta", name: "lib") { id } }`:                                    "beta-token",
		`{ organization(login: "beta") { repository(name: "lib") { id } } }`:                   "beta-token",
		`mutation { unresolveReviewThread(input: {threadId: "T"}) { x } }`:                     "beta-token",
		`mutation { removeReaction(input: {subjectId: "I"}) { x } }`:                           "beta-token",
		`{ node(id: "PR_1") { id } }`:                                                          "beta-token",
		`mutation { addPullRequestReview(input: {pullRequestId: "P", event: COMMENT}) { x } }`: "beta-token",
	} {
		f.do("POST /graphql", graphQL(query, ""))
		sent := f.take()
		if len(sent) == 0 || sent[len(sent)-1].token != want || strings.Contains(sent[len(sent)-1].body, "SandgateNode") {
			t.Errorf("%s: sent %v, want it last and with %s", query, sent, want)
		}
	}
}

// What is sent must read back as itself, or upstream would run something that was not judged.
func FuzzDocument(f *testing.F) {
	f.Add(`query A($a: [I!]! = [{b: "\u0000é"}] @d) @e { x: y(z: """ a\""" """) @f(g: -1.5e3) { ...F ... on T { a } ... @h { b } } } fragment F on T { c }`)
	f.Add(`mutation { a(input: {b: "", c: ["", ""]}) }`)
	f.Fuzz(func(t *testing.T, query string) {
		d, err := readDocument([]byte(graphQL(query, "")))
		if err != nil {
			return
		}
		sent, _ := d.body()
		again, err := readDocument(sent)
		if err != nil {
			t.Fatalf("%s: %v", sent, err)
		}
		resent, _ := again.body()
		equal(t, "the second printing", string(resent), string(sent))
		equal(t, "the kind", again.operation.Operation, d.operation.Operation)
		equal(t, "the fields", len(again.fields(again.operation.SelectionSet)), len(d.fields(d.operation.SelectionSet)))
	})
}
