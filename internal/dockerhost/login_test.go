package dockerhost

import (
	"os"
	"testing"

	"github.com/docker/docker/api/types/registry"
)

func TestRegistryLoginIsChosenByTheImagesHost(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("DOCKER_CONFIG", dir)
	t.Setenv("DOCKER_AUTH_CONFIG", "")
	file := `{"auths": {"` + hubLoginKey + `": {"identitytoken": "hub"}, "registry.test:5000": {"identitytoken": "own"}}}`
	if err := os.WriteFile(dir+"/config.json", []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	for image, want := range map[string]string{
		"debian": "hub", "team/app:1": "hub", "registry.test:5000/team/app:1": "own", "registry.test/app": "", "other.test/app": "",
	} {
		encoded, err := RegistryLogin(t.Context(), image)
		if err != nil {
			t.Fatal(err)
		}
		if login, err := registry.DecodeAuthConfig(encoded); err != nil || login.IdentityToken != want {
			t.Errorf("%s gets %+v and error %v, want the token %q", image, login, err, want)
		}
	}
}
