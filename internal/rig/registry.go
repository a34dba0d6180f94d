package rig

import (
	"archive/tar"
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"testing"
	"time"
)

// Publish serves an image that the engine does not have, from a registry on the
// engine's own loopback, and returns its name. It is Busybox with the file
// /pulled, and an entrypoint, a command and a health check that all fail.
func (d *Docker) Publish(t testing.TB) string {
	t.Helper()
	return d.PublishPrivate(t, "", "")
}

// PublishPrivate is Publish from a registry that wants a login, unless user is empty.
func (d *Docker) PublishPrivate(t testing.TB, user, password string) string {
	t.Helper()
	var layer bytes.Buffer
	files := &tree{w: tar.NewWriter(&layer), has: map[string]bool{"/": true}}
	files.dir("/tmp", 0o1777)
	files.file("/pulled", 0o644, []byte(rand.Text()))
	busyboxTree(files)
	check(t, errors.Join(files.err, files.w.Close()))

	digest := func(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }
	const manifestType = "application/vnd.oci.image.manifest.v1+json"
	config := fmt.Appendf(nil, `{"os":"linux","architecture":%q,"rootfs":{"type":"layers","diff_ids":[%q]},
		"config":{"Entrypoint":["false"],"Cmd":["false"],"Healthcheck":{"Test":["CMD","false"]},"Volumes":{"/data":{}}}}`,
		runtime.GOARCH, digest(layer.Bytes()))
	manifest := fmt.Appendf(nil, `{"schemaVersion":2,"mediaType":%q,
		"config":{"mediaType":"application/vnd.oci.image.config.v1+json","digest":%q,"size":%d},
		"layers":[{"mediaType":"application/vnd.oci.image.layer.v1.tar","digest":%q,"size":%d}]}`,
		manifestType, digest(config), len(config), digest(layer.Bytes()), layer.Len())

	routes := http.NewServeMux()
	serve := func(path, contentType string, data []byte) {
		routes.HandleFunc("GET /v2/"+path, func(w http.ResponseWriter, r *http.Request) {
			if gotUser, gotPassword, _ := r.BasicAuth(); user != "" && (gotUser != user || gotPassword != password) {
				w.Header().Set("WWW-Authenticate", `Basic realm="rig"`)
				w.Header().Set("Content-Type", "application/json")
				w.WriteHeader(http.StatusUnauthorized)
				_, _ = w.Write([]byte(`{"errors":[{"code":"UNAUTHORIZED","message":"authentication required"}]}`))
				return
			}
			w.Header().Set("Content-Type", contentType)
			w.Header().Set("Docker-Content-Digest", digest(data))
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
		})
	}
	serve("{$}", "application/json", []byte("{}"))
	serve("app/manifests/latest", manifestType, manifest)
	serve("app/manifests/"+digest(manifest), manifestType, manifest)
	serve("app/blobs/"+digest(config), "application/octet-stream", config)
	serve("app/blobs/"+digest(layer.Bytes()), "application/octet-stream", layer.Bytes())

	listener, err := d.listen()
	check(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: routes, ReadHeaderTimeout: time.Minute}}
	server.Start()
	t.Cleanup(server.Close)
	return listener.Addr().String() + "/app"
}
