package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

func TestCredentialServesNPM(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Program("npm", "npm"))
	s := onLocal(t)
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		const tarball = "/private/@acme/hello/-/hello-1.0.0.tgz"
		switch {
		case r.Header.Get("Authorization") != "Bearer real-npm-token":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/private/@acme/hello":
			_, _ = fmt.Fprintf(w, `{"name": "@acme/hello", "dist-tags": {"latest": "1.0.0"},
				"versions": {"1.0.0": {"name": "@acme/hello", "version": "1.0.0", "dist": {"tarball": %q}}}}`, "http://"+r.Host+tarball)
		case r.URL.Path == tarball:
			http.ServeFile(w, r, s.path("hello.tgz"))
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(registry.Close)
	s.settings = append(s.settings, "path: [/usr/bin]")
	serve(t, setup{sandboxes: []*sandbox{s}, env: []string{"NPM_TOKEN=real-npm-token"},
		settings: []string{fmt.Sprintf("credentials: [{name: npm, url: %q, sandboxes: [box]}]", registry.URL+"/private")}})
	contains(t, "the output", s.sh(t, `set -e
		mkdir package app
		echo '{"name": "@acme/hello", "version": "1.0.0"}' >package/package.json
		echo 'console.log("hello from the registry")' >package/index.js
		tar czf hello.tgz package
		cd app && echo {} >package.json
		npm install --no-audit --no-update-notifier --fetch-retries 0 @acme/hello 2>&1
		node -e 'require("@acme/hello")'`), "hello from the registry")
	// Here npm compares the port too, which a real registry's address does not have.
	s.sh(t, `npm pack --cache "$PWD/cache" --no-update-notifier --fetch-retries 0 --replace-registry-host `+registry.Listener.Addr().String()+` @acme/hello 2>&1 &&
		cmp hello.tgz acme-hello-1.0.0.tgz`)
	// The base URL changes with each runner, so a lock file must not hold it.
	contains(t, "the lock file", s.get(t, "app/package-lock.json"), `"resolved": "`+registry.URL+"/private/")
}
