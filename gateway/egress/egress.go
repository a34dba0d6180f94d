// Package egress is the gateway's end of a sandbox's tunnel. It sends each
// request to a forge's git gate, to its API gate, to the routes for pull requests, or to the proxy for allowed hosts.
package egress

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/gateway/egress/internal/apigate"
	"github.com/sandgate/sandgate/gateway/egress/internal/forge"
	"github.com/sandgate/sandgate/gateway/egress/internal/gitgate"
	"github.com/sandgate/sandgate/gateway/egress/internal/hosts"
	"github.com/sandgate/sandgate/gateway/egress/internal/pulls"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/wire"
)

type (
	// A Guard applies one sandbox's policy to its requests, and records them.
	Guard = forge.Guard
	// An Asker is a Guard that can have an operator approve what a rule forbids.
	Asker = forge.Asker
	// An Event is what a Guard records.
	Event = forge.Event
)

// A site holds the gates for all the configured forges that share one URL.
type site struct {
	url, apiURL *url.URL
	git, api    http.Handler
}

type router struct {
	// sites has the longest paths first.
	sites []site
	hosts http.Handler
	pulls http.Handler
	guard Guard
}

// New returns the handler for one sandbox's tunnel. It fails if a forge's token
// or certificates cannot be read.
func New(forges []config.Forge, allowHosts []string, guard Guard) (http.Handler, error) {
	allowed, err := config.ParseHosts(allowHosts...)
	if err != nil {
		return nil, err
	}
	r := &router{hosts: hosts.New(allowed, hosts.System(), guard.Report), guard: guard}
	var urls []string
	var all []*forge.Forge
	entries := map[string][]*forge.Forge{}
	for _, settings := range forges {
		f, err := forge.New(settings)
		if err != nil {
			return nil, err
		}
		if entries[settings.URL] == nil {
			urls = append(urls, settings.URL)
		}
		entries[settings.URL] = append(entries[settings.URL], f)
		all = append(all, f)
	}
	r.pulls = pulls.New(all, guard)
	for _, address := range urls {
		group := entries[address]
		u := group[0].URL
		allowPublic := hosts.List(allowed).Allows(u.Hostname(), hosts.Port(u))
		r.sites = append(r.sites, site{url: u, apiURL: group[0].API, git: gitgate.New(group, guard, allowPublic), api: apigate.New(group, guard)})
	}
	slices.SortStableFunc(r.sites, func(a, b site) int { return len(b.url.Path) - len(a.url.Path) })
	return r, nil
}

// ServeHTTP picks a handler by the form of the request. Proxy clients, git among them,
// send an absolute URL or CONNECT. gh talks to its own socket and sends only a path.
func (rt *router) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r.Header.Del("Proxy-Authorization")
	if r.Host == wire.PullsHost {
		rt.pulls.ServeHTTP(w, r)
		return
	}
	if r.URL.Host == "" && r.Method != http.MethodConnect {
		rt.serveAPI(w, r)
		return
	}
	for _, s := range rt.sites {
		if s.matchesGit(r) {
			s.git.ServeHTTP(w, r)
			return
		}
	}
	rt.hosts.ServeHTTP(w, r)
}

func (s site) hasHost(host string) bool {
	return strings.EqualFold(host, s.url.Hostname()) || strings.EqualFold(host, wire.AliasOf(s.url.Hostname()))
}

// matchesGit reports whether r is for this site's git gate. The runner makes
// git rewrite the forge's URL to plain http, so that is the scheme to expect.
func (s site) matchesGit(r *http.Request) bool {
	plain := &url.URL{Scheme: "http", Host: s.url.Host}
	return r.URL.Scheme == "http" && s.hasHost(r.URL.Hostname()) && hosts.Port(r.URL) == hosts.Port(plain) &&
		strings.HasPrefix(r.URL.Path, s.url.Path+"/")
}

// serveAPI passes a request from gh to the API gate of the site that it names. A site with
// the same port is preferred, but not required, because gh drops the port of a remote's URL.
func (rt *router) serveAPI(w http.ResponseWriter, r *http.Request) {
	asked := &url.URL{Host: strings.ToLower(r.Host)}
	named := func(s site) bool {
		return s.hasHost(strings.TrimPrefix(asked.Hostname(), "api.")) || s.hasHost(asked.Hostname()) || asked.Hostname() == s.apiURL.Hostname()
	}
	i := slices.IndexFunc(rt.sites, func(s site) bool {
		return named(s) && (asked.Port() == s.url.Port() || asked.Host == s.apiURL.Host)
	})
	if i < 0 && asked.Port() == "" {
		i = slices.IndexFunc(rt.sites, named)
	}
	if i >= 0 {
		rt.sites[i].api.ServeHTTP(w, r)
		return
	}
	event := Event{Kind: "api", What: fmt.Sprintf("%.255s", r.Host), Rule: "forges"}
	event.Reason = event.What + " is not one of this sandbox's forges, and gh reaches nothing else; the operator can add it under forges"
	rt.guard.Report(event)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusForbidden)
	_ = json.NewEncoder(w).Encode(struct {
		Message string `json:"message"`
	}{"sandgate: denied by " + event.Rule + ": " + event.Reason})
}
