package e2e

import (
	"fmt"
	"net/http"
	"testing"
)

const (
	standInSignature = "SIGNATUREOFTHEADDRESS"
	standInRelease   = `{"tag_name": "v1", "tarball_url": "API/tarball/v1", "zipball_url": "API/zipball/v1", "assets": [
		{"name": "hooks.json", "url": "API/releases/assets/1"}, {"name": "expired.bin", "url": "API/releases/assets/2"}]}`
	// standInAsset would be altered if it were taken for an answer of the API.
	standInAsset = `{"hook_url": "https://example.com/?token=sample"}`
)

// standInDownloads maps a route of the API to the path on the storage host to which it redirects.
var standInDownloads = map[string]string{
	"/repos/acme/app/tarball/v1":        "/acme/app/legacy.tar.gz/refs/tags/v1",
	"/repos/acme/app/zipball/v1":        "/acme/app/legacy.zip/refs/tags/v1",
	"/repos/acme/app/releases/assets/1": "/assets/hooks.json",
	"/repos/acme/app/releases/assets/2": "/assets/expired.bin",
}

// serveStorage plays GitHub's download hosts. It demands the signature, and refuses a token.
// As there, a "legacy" archive is named for its commit, and any other for its tag.
func serveStorage(w http.ResponseWriter, r *http.Request) {
	name := map[string]string{
		"/acme/app/legacy.tar.gz/refs/tags/v1": "acme-app-v1-0-g1234567.tar.gz",
		"/acme/app/legacy.zip/refs/tags/v1":    "acme-app-v1-0-g1234567.zip",
		"/acme/app/tar.gz/refs/tags/v1":        "app-1.tar.gz",
		"/acme/app/zip/refs/tags/v1":           "app-1.zip",
	}[r.URL.Path]
	switch {
	case r.Header.Get("Authorization") != "" || r.URL.Query().Get("token") != standInSignature:
		w.WriteHeader(http.StatusBadRequest)
	case name != "":
		w.Header().Set("Content-Disposition", "attachment; filename="+name)
		fmt.Fprint(w, "the archive "+name)
	case r.URL.Path == "/assets/hooks.json":
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, standInAsset)
	default:
		http.Error(w, "cannot serve "+r.RequestURI, http.StatusForbidden)
	}
}

func checkReleaseDownloads(t *testing.T, s ghSandbox) {
	for script, want := range map[string]string{
		"gh release download v1 --archive tar.gz && cat app-1.tar.gz":     "the archive app-1.tar.gz",
		"gh release download v1 --archive zip && cat app-1.zip":           "the archive app-1.zip",
		"gh release download v1 --pattern '*.json' && cat hooks.json":     standInAsset,
		"gh api --include repos/acme/app/tarball/v1":                      "the archive acme-app-v1-0-g1234567.tar.gz",
		"! gh release download v1 --pattern '*.bin'":                      "refused the download with status 403",
		"! gh api --include repos/acme/app/releases/assets/2 2>/dev/null": "refused the download with status 403",
	} {
		said := s.unseen(t, "export GH_DEBUG=api; "+script)
		equal(t, "the exit code of "+script, said.ExitCode, 0)
		contains(t, script, said.Output, want)
		lacks(t, script, said.Output, standInSignature)
		lacks(t, script, said.Output, standInToken)
	}
}
