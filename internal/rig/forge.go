package rig

import (
	"crypto/rand"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// A Forge is git http-backend behind TLS. It demands Token, as the password of
// any user, for all but fetches below public/. It protects no branch.
type Forge struct {
	URL   string
	Token string
	// CAFile holds its certificate.
	CAFile string
	// Transport trusts it.
	Transport http.RoundTripper

	root string

	mu        sync.Mutex
	requests  []ForgeRequest
	intercept func(http.ResponseWriter, *http.Request) bool
}

// A ForgeRequest is a request that reached a Forge.
type ForgeRequest struct {
	Method, Path string
	Header       http.Header
}

// NewForge starts a forge with no repositories, which lasts as long as the test.
func NewForge(t testing.TB) *Forge {
	t.Helper()
	Need(t, Program("git", "git"))
	f := &Forge{Token: "forge-" + rand.Text(), root: t.TempDir()}
	server := httptest.NewUnstartedServer(http.HandlerFunc(f.serve))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	f.Transport = server.Client().Transport
	f.URL, f.CAFile = server.URL, filepath.Join(f.root, "ca.pem")
	check(t, os.WriteFile(f.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	return f
}

func (f *Forge) serve(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	f.requests = append(f.requests, ForgeRequest{Method: r.Method, Path: r.URL.Path, Header: r.Header.Clone()})
	intercept := f.intercept
	f.mu.Unlock()
	if intercept != nil && intercept(w, r) {
		return
	}
	public := strings.HasPrefix(r.URL.Path, "/public/") && !strings.Contains(r.URL.RequestURI(), "git-receive-pack")
	if _, password, _ := r.BasicAuth(); password != f.Token && !public {
		w.Header().Set("WWW-Authenticate", `Basic realm="forge"`)
		http.Error(w, "a token is required", http.StatusUnauthorized)
		return
	}
	// Package cgi refuses a chunked body, which git reads to its end without a length.
	r = r.Clone(r.Context())
	r.TransferEncoding = nil
	_ = http.NewResponseController(w).EnableFullDuplex()
	backend := cgi.Handler{
		Path: find("git"), Args: []string{"http-backend"}, Stderr: io.Discard, Logger: log.New(io.Discard, "", 0),
		Env: append(f.env(), "GIT_PROJECT_ROOT="+f.root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=forge"),
	}
	backend.ServeHTTP(w, r)
}

func (f *Forge) env() []string {
	return []string{
		"PATH=" + systemPath, "HOME=" + f.root, "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=Forge", "GIT_AUTHOR_EMAIL=forge@example.com", "GIT_COMMITTER_NAME=Forge", "GIT_COMMITTER_EMAIL=forge@example.com",
	}
}

// Intercept shows each request to handle first, which reports whether it has answered.
func (f *Forge) Intercept(handle func(http.ResponseWriter, *http.Request) bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.intercept = handle
}

// Requests returns the requests so far.
func (f *Forge) Requests() []ForgeRequest {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.requests)
}

// Pushes counts the requests that could have moved a ref.
func (f *Forge) Pushes() int {
	return len(slices.DeleteFunc(f.Requests(), func(r ForgeRequest) bool { return !strings.HasSuffix(r.Path, "/git-receive-pack") }))
}

// CreateEmpty makes a repository, such as acme/app. flags go to git init.
func (f *Forge) CreateEmpty(t testing.TB, repository string, flags ...string) {
	t.Helper()
	check(t, os.MkdirAll(f.Dir(repository), 0o700))
	f.Git(t, repository, append([]string{"init", "--bare", "--initial-branch=main"}, flags...)...)
	f.Git(t, repository, "config", "receive.denyDeleteCurrent", "ignore")
	f.Git(t, repository, "config", "receive.advertisePushOptions", "true")
	f.Git(t, repository, "config", "uploadpack.allowFilter", "true")
}

// Create is CreateEmpty, and then the commits First and Second on the default branch.
func (f *Forge) Create(t testing.TB, repository string, flags ...string) {
	t.Helper()
	f.CreateEmpty(t, repository, flags...)
	tree := f.Git(t, repository, "mktree")
	first := f.Git(t, repository, "commit-tree", "-m", "First", tree)
	f.Git(t, repository, "update-ref", "HEAD", f.Git(t, repository, "commit-tree", "-m", "Second", "-p", first, tree))
}

// Dir returns where a repository is kept.
func (f *Forge) Dir(repository string) string { return filepath.Join(f.root, repository+".git") }

// Git runs git in a repository, and returns its output, trimmed.
func (f *Forge) Git(t testing.TB, repository string, args ...string) string {
	t.Helper()
	cmd := exec.Command(find("git"), args...)
	cmd.Dir, cmd.Env = f.Dir(repository), f.env()
	out, err := output(cmd)
	check(t, err)
	return out
}

// Refs returns "NAME=SUBJECT" for each of a repository's refs, joined by spaces.
func (f *Forge) Refs(t testing.TB, repository string) string {
	t.Helper()
	return strings.ReplaceAll(f.Git(t, repository, "for-each-ref", "--format=%(refname:short)=%(subject)"), "\n", " ")
}
