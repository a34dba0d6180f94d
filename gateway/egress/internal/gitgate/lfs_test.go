package gitgate

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sandgate/sandgate/gateway/egress/internal/lfs"
	"github.com/sandgate/sandgate/internal/rig"
)

const (
	batchPath = "/acme/app.git/info/lfs/objects/batch"
	signature = "a-storage-signature"
	content   = "the content of a large file"
)

var contentID = fmt.Sprintf("%x", sha256.Sum256([]byte(content)))

// withStorage gives the forge an LFS server like GitHub's, with no locks: the objects
// are on another host, behind signed addresses, and a download is redirected to a third.
func withStorage(t *testing.T, f *fixture) (objects *sync.Map) {
	t.Helper()
	objects = &sync.Map{}
	storage, cache := rig.NewForge(t), rig.NewForge(t)
	cache.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		equal(t, r.Header.Get("Authorization")+r.Header.Get("X-Signed"), "")
		if text, ok := objects.Load(r.URL.Path); ok {
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(text.(string)))
		} else {
			http.Error(w, signature, http.StatusNotFound)
		}
		return true
	})
	storage.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		equal(t, r.Header.Get("Authorization"), "")
		equal(t, r.URL.RawQuery+" "+r.Header.Get("X-Signed"), signature+" "+signature)
		if r.Method == http.MethodGet {
			http.Redirect(w, r, cache.URL+r.URL.RequestURI(), http.StatusFound)
		} else if body, err := io.ReadAll(r.Body); err == nil {
			objects.Store(r.URL.Path, string(body))
		}
		return true
	})
	f.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		name, path, isLFS := strings.Cut(r.URL.Path, ".git/info/lfs/")
		if !isLFS {
			return false
		}
		_, password, _ := r.BasicAuth()
		equal(t, password == f.Token, name == "/"+app)
		switch path {
		case "objects/batch":
			request, _ := lfs.Decode[lfs.BatchRequest](r.Body, maxLFSRequest)
			var response lfs.BatchResponse
			for _, p := range request.Objects {
				response.Objects = append(response.Objects, lfs.Object{Pointer: p, Actions: map[string]lfs.Action{
					request.Operation: {Href: storage.URL + "/" + p.OID + "?" + signature, Header: map[string]string{"X-Signed": signature}},
					lfs.Verify:        {Href: f.URL + name + ".git/info/lfs/verify"},
				}})
			}
			_ = json.NewEncoder(w).Encode(response)
		case "verify":
			p, _ := lfs.Decode[lfs.Pointer](r.Body, maxLFSRequest)
			_, stored := objects.Load("/" + p.OID)
			equal(t, stored, true)
		default:
			http.NotFound(w, r)
		}
		return true
	})
	return objects
}

func batchFor(operation, ref string) string {
	return fmt.Sprintf(`{"operation": %q, "ref": {"name": %q}, "objects": [{"oid": %q, "size": %d}]}`, operation, ref, contentID, len(content))
}

// offer returns the path and the ticket with which the gate offers to transfer content.
func (f *fixture) offer(repository, operation string) (path, ticket string) {
	f.t.Helper()
	_, text := f.request("POST", "/"+repository+".git/info/lfs/objects/batch", batchFor(operation, "refs/heads/topic"))
	response, err := lfs.Decode[lfs.BatchResponse](strings.NewReader(text), maxLFSResponse)
	if err != nil || len(response.Objects) != 1 || strings.Contains(text, signature) {
		f.t.Fatalf("the answer is %s", text)
	}
	action := response.Objects[0].Actions[operation]
	return strings.TrimPrefix(action.Href, f.gate), action.Header[lfs.TicketHeader]
}

func TestLFSWithStorageOnAnotherHost(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Program("git-lfs", "git-lfs"))
	f := cloned(t)
	objects := withStorage(t, f)
	f.ok("git lfs install; git lfs track '*.bin'; printf '" + content + "' >a.bin; git add a.bin .gitattributes; git commit -q -m Large")
	f.fails("git push origin HEAD:main", "denied by forbid_git_push_main")
	_, stored := objects.Load("/" + contentID)
	equal(t, stored, false)
	trace := f.ok("export GIT_TRACE=1 GIT_CURL_VERBOSE=1; git push origin HEAD:topic; git clone -b topic $GATE/acme/app again")
	contains(t, trace, lfs.TicketHeader, "/info/lfs/verify/")
	equal(t, strings.Contains(trace, signature), false)
	equal(t, f.ok("cat again/a.bin"), content)
}

func TestLFSTransfers(t *testing.T) {
	t.Parallel()
	f := newFixture(t, options{allowPublic: true})
	objects := withStorage(t, f)
	up, upTicket := f.offer(app, lfs.Upload)
	down, downTicket := f.offer(app, lfs.Download)
	public, publicTicket := f.offer("public/lib", lfs.Download)
	try := func(method, path, ticket, body string, want int, part string, header ...string) {
		t.Helper()
		status, text := f.request(method, path, body, append(header, lfs.TicketHeader, ticket)...)
		equal(t, status, want)
		contains(t, text, part)
		equal(t, strings.Contains(text, signature), false)
	}

	for _, wrong := range []string{"", content[1:], strings.ToUpper(content)} {
		try("PUT", up, upTicket, wrong, 403, "SHA-256")
	}
	try("PUT", up, downTicket, content, 403, "did not offer")
	try("PUT", up, "", content, 403, "did not offer")
	try("GET", down, publicTicket, "", 403, "did not offer")
	try("GET", down, downTicket, "", 502, "404 Not Found")

	unlocked := f.guard.rules
	f.guard.rules = builtin(t, "read-only")
	try("PUT", up, upTicket, content, 403, "denied by ")
	_, stored := objects.Load("/" + contentID)
	equal(t, stored, false)
	f.guard.rules = unlocked

	try("PUT", up, upTicket, content, 200, "")
	try("GET", public, publicTicket, "", 200, content)
	try("GET", down, downTicket, "", 206, "large file", "Range", "bytes=17-")
}

func TestLFSRefusals(t *testing.T) {
	t.Parallel()
	f := newFixture(t, options{allowPublic: true})
	for _, c := range []struct{ path, body, want string }{
		{"/public/lib.git/info/lfs/objects/batch", batchFor(lfs.Upload, ""), ruleRepository},
		{batchPath, batchFor("delete", ""), "not download or upload"},
		{batchPath, `{"operation": "download", "objects": [{"oid": "../x"}]}`, "SHA-256"},
		{batchPath, strings.Repeat(" ", maxLFSRequest) + "{}", "passes 256 KiB"},
		{"/acme/app.git/info/lfs/locks/1/unlock", "{}", ruleLFS},
	} {
		status, text := f.request("POST", c.path, c.body)
		equal(t, status, http.StatusForbidden)
		contains(t, text, `{"message":"sandgate: denied by `, c.want)
	}
	equal(t, len(f.Requests()), 0)
	_, text := newFixture(t, options{}).request("POST", "/public/lib.git/info/lfs/objects/batch", batchFor(lfs.Download, ""))
	contains(t, text, `{"message":"sandgate: denied by `+ruleRepository)
}
