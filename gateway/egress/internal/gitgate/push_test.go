package gitgate

import (
	"bytes"
	"compress/gzip"
	"crypto/sha1"
	"net/http"
	"strings"
	"testing"
)

const (
	receive    = "/acme/app.git/git-receive-pack"
	commitBulk = "head -c 3000000 /dev/urandom >bulk; git add bulk; git commit -q -m Bulk; "
)

var zero = strings.Repeat("0", 40)

func emptyPack() string {
	const header = "PACK\x00\x00\x00\x02\x00\x00\x00\x00"
	sum := sha1.Sum([]byte(header))
	return header + string(sum[:])
}

func TestPush(t *testing.T) {
	t.Parallel()
	f := cloned(t)
	f.ok("git push origin HEAD:topic HEAD:café; git push --atomic -f origin HEAD~2:topic")
	for push, rule := range map[string]string{
		"HEAD:main":                              "forbid_git_push_main",
		"-f HEAD~2:main":                         "forbid_git_push_main",
		":main":                                  "forbid_git_push_main",
		"HEAD:other HEAD:master":                 "forbid_git_push_main",
		"HEAD:Main":                              "forbid_git_push_main",
		":topic":                                 "forbid_git_push_delete",
		"HEAD:refs/tags/v1":                      "forbid_git_push_tag",
		"HEAD:refs/notes/commits":                ruleRef,
		"HEAD:refs/for/main":                     ruleRef,
		"HEAD:refs/Heads/main":                   ruleRef,
		"HEAD:refs/heads/HEAD":                   ruleRef,
		"HEAD:refs/heads/refs/x":                 ruleRef,
		"HEAD:TOPIC":                             ruleRef,
		"HEAD:cafe\u0301":                        ruleRef,
		"HEAD:ma\u200cin":                        ruleRef,
		"-o ci.skip HEAD:other":                  ruleOption,
		"-o merge_request.auto_merge HEAD:other": "forbid_gh_pr_merge",
	} {
		f.rejected("git push origin "+push, rule)
	}
	equal(t, f.Refs(t, app), "café=Work main=Second topic=First")
}

func TestLargePush(t *testing.T) {
	t.Parallel()
	f := cloned(t)
	f.rejected(commitBulk+"git push origin HEAD:main", "forbid_git_push_main")
	f.ok("git push origin HEAD:topic")
	equal(t, f.Refs(t, app), "main=Second topic=Bulk")
	equal(t, f.Pushes(), 1)
}

func TestShallowAndSHA256Pushes(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"sha1", "sha256"} {
		f := newFixture(t, options{})
		f.Create(t, "acme/lib", "--object-format="+format)
		f.ok("git clone -q --depth 1 $GATE/acme/lib .; git commit -q --allow-empty -m Work")
		f.rejected("git push origin HEAD:main", "forbid_git_push_main")
		contains(t, f.ok("GIT_TRACE_PACKET=1 git push origin HEAD:topic"), "> shallow ")
		equal(t, f.Refs(t, "acme/lib"), "main=Second topic=Work")
	}
}

func TestForgeSeesOptionsAndHasTheLastWord(t *testing.T) {
	t.Parallel()
	f := cloned(t)
	hook := f.Dir(app) + "/hooks/pre-receive"
	f.ok(`printf '#!/bin/sh\necho "got $GIT_PUSH_OPTION_0"; exit 1' >` + hook + "; chmod +x " + hook)
	f.fails("git push -o 'merge_request.title=A b' origin HEAD:topic", "remote: got merge_request.title=A b", "pre-receive hook declined")
}

func TestDefaultBranchIsProtected(t *testing.T) {
	t.Parallel()
	for _, old := range []bool{false, true} {
		f := cloned(t)
		f.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
			if old {
				r.Header.Del("Git-Protocol")
			}
			return false
		})
		f.ok("git push origin HEAD~1:refs/heads/trunk")
		f.Git(t, app, "symbolic-ref", "HEAD", "refs/heads/trunk")
		f.rejected("git push origin HEAD:trunk", "forbid_git_push_main")
		f.ok("git push origin HEAD:topic")

		f.Git(t, app, "symbolic-ref", "HEAD", "refs/heads/unborn")
		f.rejected("git push origin HEAD:other", ruleDefaultBranch)
		f.CreateEmpty(t, "acme/new")
		f.rejected("git push $GATE/acme/new HEAD:refs/heads/topic", ruleDefaultBranch)
	}
}

func TestSymbolicRefIsJudgedAsItsTarget(t *testing.T) {
	t.Parallel()
	f := cloned(t)
	f.Git(t, app, "symbolic-ref", "refs/heads/latest", "refs/heads/main")
	f.rejected("git push origin HEAD:latest", "forbid_git_push_main")
}

func TestForgeFailsDuringPush(t *testing.T) {
	t.Parallel()
	f := cloned(t)
	failAt := func(suffix string, status int) {
		f.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			hit := strings.HasSuffix(r.URL.Path, suffix)
			if hit {
				http.Error(w, f.Token, status)
			}
			return hit
		})
	}
	failAt("/git-upload-pack", http.StatusInternalServerError)
	f.rejected("git push origin HEAD:topic", ruleDefaultBranch)
	failAt("/git-receive-pack", http.StatusUnauthorized)
	f.fails("git push origin HEAD:topic", "[remote rejected]", "refused the gateway's token")
	f.fails(commitBulk+"git push origin HEAD:topic", "[remote rejected]", "remote: sandgate: ")
}

func TestSignedPushIsRefusedByName(t *testing.T) {
	t.Parallel()
	f := cloned(t)
	f.Git(t, app, "config", "receive.certNonceSeed", "seed")
	f.ok(`printf '#!/bin/sh\ncat >/dev/null; printf "\\n[GNUPG:] SIG_CREATED \\n" >&2; echo signature' >sign; chmod +x sign`)
	f.rejected("git -c gpg.program=./sign push --signed origin HEAD:topic", ruleSigned)
}

func TestHandMadePushes(t *testing.T) {
	t.Parallel()
	f := newFixture(t, options{})
	first, second := f.Git(t, app, "rev-parse", "main~"), f.Git(t, app, "rev-parse", "main")
	topic, main := zero+" "+first+" refs/heads/topic", second+" "+first+" refs/heads/main"
	push := func(lines ...string) string { return string(packets(lines...)) + emptyPack() }
	zipped := func(text string) string {
		var b bytes.Buffer
		w := gzip.NewWriter(&b)
		_, _ = w.Write([]byte(text))
		noError(t, w.Close())
		return b.String()
	}
	for name, c := range map[string]struct {
		body, encoding string
		status         int
		want           string
	}{
		"no side band":       {push(main+"\x00report-status", ""), "", 200, "ng refs/heads/main sandgate: denied by forbid_git_push_main: This push"},
		"no report":          {push(main, ""), "", 403, "forbid_git_push_main"},
		"gzip":               {zipped(push(topic, main+"\n", "")), "gzip", 403, "forbid_git_push_main"},
		"gzip twice":         {zipped(zipped(push(main, ""))), "gzip", 403, ruleProtocol},
		"not gzip":           {push(topic, ""), "gzip", 403, ruleProtocol},
		"another encoding":   {push(topic, ""), "br", 403, "encoding"},
		"a second list":      {push(topic, "", main, ""), "", 403, "not their pack"},
		"after a probe":      {push("", main, ""), "", 403, "not their pack"},
		"undeclared options": {push(topic, "", "ci.skip", ""), "", 403, "not their pack"},
		"late capabilities":  {push(topic, topic+"2\x00push-options", ""), "", 403, "name of a ref"},
		"HEAD":               {push(second+" "+first+" HEAD", ""), "", 403, "name of a ref"},
		"dots":               {push(topic+"/../main", ""), "", 403, "name of a ref"},
		"cut short":          {string(packets(topic)), "", 403, "unexpected EOF"},
		"too many":           {strings.Repeat(string(packets(topic)), 11000) + "0000", "", 403, "fewer refs"},
		"probe":              {"0000", "", 200, ""},
	} {
		if status, text := f.request("POST", receive, c.body, "Content-Encoding", c.encoding); status != c.status || !strings.Contains(text, c.want) {
			t.Errorf("%s gave %d %q, want %d and %q", name, status, text, c.status, c.want)
		}
	}
	equal(t, f.Pushes(), 0)

	_, text := f.request("POST", receive, zipped(push(topic+"\x00report-status novelty\n", "")), "Content-Encoding", "gzip")
	contains(t, text, "ok refs/heads/topic")
	equal(t, f.Refs(t, app), "main=Second topic=First")
}

func TestQuickActionsInOptions(t *testing.T) {
	t.Parallel()
	f := cloned(t)
	for _, text := range []string{
		`description=Done\n/approve`, `description=a\n/ship\nb`, `description=/merge`, `description=a\r\n  /LABEL ~x`, `title=/approve`, `title=a\n/ship`,
	} {
		f.rejected("git push -o 'merge_request."+text+"' origin HEAD:topic", ruleOption)
	}
	f.ok(`git push -o 'merge_request.description=Adds /approve\n/api/v1 is gone\n// a comment' -o 'merge_request.title=Read and/or write' origin HEAD:topic`)
}
