package dockerhost

import (
	"context"
	"fmt"

	"github.com/distribution/reference"
	"github.com/docker/cli/cli/config"
	"github.com/docker/docker/api/types/registry"
)

// hubLoginKey is the name under which `docker login` stores a login to Docker Hub.
const hubLoginKey = "https://index.docker.io/v1/"

// RegistryLogin returns the login that the docker CLI would send to pull image, encoded
// for the Engine API, or "" if there is none. It reads config.json at each call, and
// runs the credential helper that the file names, so a new login needs no restart.
func RegistryLogin(ctx context.Context, image string) (string, error) {
	name, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return "", err
	}
	host := reference.Domain(name)
	var login string
	done := make(chan error, 1)
	// The library cannot cancel a helper, which may be waiting for a passphrase.
	go func() {
		var err error
		login, err = storedLogin(host)
		done <- err
	}()
	select {
	case err = <-done:
	case <-ctx.Done():
		err = fmt.Errorf("the credential helper has not answered: %w", context.Cause(ctx))
	}
	if err != nil {
		return "", fmt.Errorf("cannot read the login for %s: %w", host, err)
	}
	return login, nil
}

func storedLogin(host string) (string, error) {
	dir := configDir()
	if dir == "" {
		return "", nil
	}
	file, err := config.Load(dir)
	if err != nil {
		return "", err
	}
	if host == "docker.io" {
		host = hubLoginKey
	}
	stored, err := file.GetAuthConfig(host)
	if err != nil || stored.Password+stored.IdentityToken+stored.RegistryToken == "" {
		return "", err
	}
	return registry.EncodeAuthConfig(registry.AuthConfig{
		ServerAddress: host, Username: stored.Username, Password: stored.Password,
		IdentityToken: stored.IdentityToken, RegistryToken: stored.RegistryToken,
	})
}
