// Package forge is what the git gate and the API gate share: a forge with its
// token, and the guard that judges what a sandbox asks of it.
package forge

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/githubapp"
	"github.com/sandgate/sandgate/policy"
)

// responseTimeout is how long a forge may take to respond once it has the whole request.
const responseTimeout = 10 * time.Minute

// A Forge is one entry of the forges setting. It is safe for concurrent use.
type Forge struct {
	// URL and API have no final slash.
	URL, API *url.URL
	Username string
	// Transport honours ca_file and the gateway's HTTPS_PROXY. It follows no redirect.
	Transport http.RoundTripper

	settings config.Forge
}

// New returns a Forge, or an error if its token or certificates cannot be read.
func New(settings config.Forge) (*Forge, error) {
	f := &Forge{Username: settings.Username, settings: settings}
	var err error
	if app := f.App(); app != nil {
		_, err = app.Key() // The gateway must start even while GitHub is down.
	} else {
		_, err = f.Token()
	}
	if err == nil {
		f.URL, err = url.Parse(settings.URL)
	}
	if err == nil {
		f.API, err = url.Parse(settings.APIURL)
	}
	if err == nil {
		f.Transport, err = newTransport(settings)
	}
	if err != nil {
		return nil, err
	}
	return f, nil
}

func newTransport(settings config.Forge) (*http.Transport, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.ResponseHeaderTimeout = responseTimeout
	transport.MaxIdleConnsPerHost = 16
	if settings.CAFile == "" {
		return transport, nil
	}
	certificates, err := os.ReadFile(settings.CAFile)
	if err != nil {
		return nil, fmt.Errorf("forge %s: read ca_file: %w", settings.URL, err)
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	if !pool.AppendCertsFromPEM([]byte(strings.TrimPrefix(string(certificates), "\ufeff"))) {
		return nil, fmt.Errorf("forge %s: ca_file %s holds no PEM certificate", settings.URL, settings.CAFile)
	}
	transport.TLSClientConfig = &tls.Config{RootCAs: pool}
	return transport, nil
}

// Token reads the current token. Its error names files on the gateway, so do not show it to a sandbox.
func (f *Forge) Token() (string, error) {
	if app := f.App(); app != nil {
		token, err := app.Token(f.Transport)
		return token.Value, err
	}
	return f.settings.Token()
}

// App returns the GitHub App's installation that gives the tokens, or nil.
func (f *Forge) App() *githubapp.Installation {
	if f.settings.App == nil {
		return nil
	}
	return f.settings.App.Installation()
}

// GraphQLURL returns where GitHub takes GraphQL. On an Enterprise
// server, REST is at /api/v3 but GraphQL is at /api/graphql.
func (f *Forge) GraphQLURL() string {
	if root, ok := strings.CutSuffix(f.API.String(), "/api/v3"); ok {
		return root + "/api/graphql"
	}
	return f.API.String() + "/graphql"
}

// Kind returns config.GitHub, config.Gitea or config.GitLab.
func (f *Forge) Kind() string { return f.settings.Kind }

// Merge returns the conditions of a merge, or nil if nothing may be merged.
func (f *Forge) Merge() *config.Merge { return f.settings.Merge }

// Find returns the first of forges whose repositories setting matches repository, such as acme/app,
// in any letter case. It returns nil if there is none.
func Find(forges []*Forge, repository string) *Forge {
	for _, f := range forges {
		for _, glob := range f.settings.Repositories {
			if strings.HasSuffix(glob, "/**") {
				glob += "/*" // or it would match the group's own name too
			}
			if matched, _ := doublestar.Match(strings.ToLower(glob), strings.ToLower(repository)); matched {
				return f
			}
		}
	}
	return nil
}

// A Guard checks requests against one sandbox's current policy and lock state.
// Its errors are *fault.Error values that are safe to show to the sandbox.
type Guard interface {
	// Begin returns a Guard for one request, so that its decision and outcome are linked in the record.
	Begin() Guard
	// Push and API record their decision before they return.
	Push(policy.Push) error
	API(policy.APIRequest) error
	// Report records a refusal by the gate itself, or the outcome of a request.
	Report(Event)
}

// An Event describes one network request from a sandbox.
type Event struct {
	// Kind is push, fetch, lfs, api, credential or host.
	Kind string
	// What is the repository, the method and path, or the host. It holds no body.
	What string
	// Op is what a Git LFS request did, such as "download" and the object's id, or else a credential's name.
	Op string
	// Rule and Reason are set if the gate refused.
	Rule, Reason string
	// Rejected names the refs of a push that the forge did not accept, with a space between them.
	Rejected string
	// Status is the HTTP status from upstream, or 0.
	Status   int
	Duration time.Duration
}
