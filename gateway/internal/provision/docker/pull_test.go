package docker

import (
	"cmp"
	"encoding/base64"
	"os"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/rig"
)

// credentialHelper speaks the protocol of docker-credential-helpers, and knows one registry.
const credentialHelper = `#!/bin/sh
[ "$1 $(cat)" = "get REGISTRY" ] || { echo credentials not found in native keychain; exit 1; }
echo '{"Username": "dev", "Secret": "s3cret:é"}'
`

// testLogins sets variables, so it cannot run beside other tests.
func testLogins(t *testing.T, engine *rig.Docker) {
	const password = "s3cret:é"
	private, public := engine.PublishPrivate(t, "dev", password), engine.Publish(t)
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	registry, _, _ := strings.Cut(private, "/")
	fill := strings.NewReplacer("REGISTRY", registry, "RIGHT", encode("dev:"+password), "WRONG", encode("dev:s3cret")).Replace
	home := t.TempDir()
	must(t, os.WriteFile(home+"/docker-credential-test", []byte(fill(credentialHelper)), 0o700))
	must(t, os.Mkdir(home+"/.docker", 0o700))
	t.Setenv("PATH", home+":"+os.Getenv("PATH"))
	t.Setenv("HOME", home)
	t.Setenv("DOCKER_AUTH_CONFIG", "")

	for _, c := range []struct{ name, dockerConfig, image, file, failure string }{
		{"in the home", "", private, `{"auths": {"REGISTRY": {"auth": "RIGHT"}}}`, ""},
		{"in DOCKER_CONFIG, as a URL", t.TempDir(), private, `{"auths": {"http://REGISTRY/v2/": {"auth": "RIGHT"}}}` + "\r\n", ""},
		{"credsStore", "", private, `{"credsStore": "test"}`, ""},
		{"credHelpers comes first", "", private, `{"credsStore": "absent", "credHelpers": {"REGISTRY": "test"}}`, ""},
		{"a public image with a missing helper", "", public, `{"credsStore": "absent"}`, ""},
		{"a missing helper", "", private, `{"credsStore": "absent"}`, "docker-credential-absent"},
		{"another registry's login", "", private, `{"auths": {"other.test": {"auth": "RIGHT"}}}`, "run `docker login`"},
		{"a wrong password", "", private, `{"auths": {"REGISTRY": {"auth": "WRONG"}}}`, "with the login that `docker login` stored"},
		{"an empty file", "", private, "", "run `docker login`"},
		{"a broken file", "", private, `{"auths": {"REGISTRY": {"auth": "RIGHT"`, "config.json"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Setenv("DOCKER_CONFIG", c.dockerConfig)
			must(t, os.WriteFile(home+"/.docker/config.json", nil, 0o600))
			must(t, os.WriteFile(cmp.Or(c.dockerConfig, home+"/.docker")+"/config.json", []byte(fill(c.file)), 0o600))
			err := newBench(t, engine, func(template *config.Template) { template.Image = c.image }).pull(t.Context(), nil)
			if c.failure == "" {
				must(t, err)
				engine.CLI(t, "rmi", c.image)
				return
			}
			wantError(t, err, c.failure)
			equal(t, strings.Contains(err.Error(), "s3cret") || strings.Contains(err.Error(), fill("RIGHT")), false)
		})
	}
}
