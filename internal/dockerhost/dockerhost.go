// Package dockerhost finds a Docker engine, and a registry's login, as the docker CLI would.
package dockerhost

import (
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/docker/docker/client"
	"github.com/docker/go-connections/tlsconfig"
)

const defaultHost = "unix:///var/run/docker.sock"

// Client returns a client for the first of these that is set: host, DOCKER_HOST,
// DOCKER_CONTEXT, the current context, and the default socket. It does not connect.
func Client(host string) (*client.Client, error) {
	dir := configDir()
	if host = cmp.Or(host, os.Getenv("DOCKER_HOST")); host != "" {
		verify := os.Getenv("DOCKER_TLS_VERIFY") != ""
		useTLS := verify || os.Getenv("DOCKER_TLS") != ""
		return forHost(host, useTLS, verify, cmp.Or(os.Getenv("DOCKER_CERT_PATH"), dir))
	}
	name := os.Getenv("DOCKER_CONTEXT")
	if name == "" && dir != "" {
		var settings struct{ CurrentContext string }
		if err := readJSON(filepath.Join(dir, "config.json"), &settings); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("find the current Docker context (or set host): %w", err)
		}
		name = settings.CurrentContext
	}
	if name == "" || name == "default" {
		return newClient(defaultHost, nil)
	}
	return forContext(dir, name)
}

// configDir returns the CLI's directory, or "" if there is no home to hold one.
func configDir() string {
	dir := os.Getenv("DOCKER_CONFIG")
	if home, err := os.UserHomeDir(); dir == "" && err == nil {
		return filepath.Join(home, ".docker")
	}
	return dir
}

// forContext returns a client for a context in the CLI's store under dir.
func forContext(dir, name string) (*client.Client, error) {
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	var meta struct {
		Endpoints struct {
			Docker struct {
				Host          string
				SkipTLSVerify bool
			}
		}
	}
	if err := readJSON(filepath.Join(dir, "contexts", "meta", id, "meta.json"), &meta); err != nil {
		return nil, fmt.Errorf("cannot read the Docker context %q: see `docker context ls`, or set host: %w", name, err)
	}
	endpoint := meta.Endpoints.Docker
	certs := filepath.Join(dir, "contexts", "tls", id, "docker")
	return forHost(endpoint.Host, endpoint.SkipTLSVerify || ifExists(certs) != "", !endpoint.SkipTLSVerify, certs)
}

func forHost(host string, useTLS, verify bool, certs string) (*client.Client, error) {
	scheme, address, _ := strings.Cut(host, "://")
	switch {
	case scheme == "ssh":
		return nil, fmt.Errorf("the Docker host %q is not supported: forward its socket with `ssh -L` and set host to the local end", host)
	case scheme != "unix" && scheme != "tcp", address == "":
		return nil, fmt.Errorf("the Docker host %q is not an address: write unix:///PATH or tcp://HOST:PORT", host)
	case scheme == "unix" || !useTLS:
		return newClient(host, nil)
	}
	config, err := tlsconfig.Client(tlsconfig.Options{
		CAFile:             ifExists(filepath.Join(certs, "ca.pem")),
		CertFile:           ifExists(filepath.Join(certs, "cert.pem")),
		KeyFile:            ifExists(filepath.Join(certs, "key.pem")),
		InsecureSkipVerify: !verify,
		ExclusiveRootPools: true,
	})
	if err != nil {
		return nil, fmt.Errorf("load the certificates in %s for the Docker host %s: %w", certs, host, err)
	}
	return newClient(host, config)
}

// newClient returns a client for host, which uses TLS unless config is nil.
func newClient(host string, config *tls.Config) (*client.Client, error) {
	var options []client.Opt
	if config != nil {
		// This option goes first, because WithHost configures the HTTP client that is already set.
		options = append(options, client.WithHTTPClient(&http.Client{
			Transport:     &http.Transport{TLSClientConfig: config, IdleConnTimeout: 30 * time.Second},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}))
	}
	api, err := client.NewClientWithOpts(append(options, client.WithHost(host), client.WithVersionFromEnv(), client.WithAPIVersionNegotiation())...)
	if err != nil {
		return nil, fmt.Errorf("use the Docker host %q: %w", host, err)
	}
	return api, nil
}

// ifExists returns path, or "" if there is no such file.
func ifExists(path string) string {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return ""
	}
	return path
}

func readJSON[T any](path string, into *T) error {
	data, err := os.ReadFile(path)
	if err != nil || len(data) == 0 {
		return err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
