package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// loadCredentials loads a file with one sandbox and three forges, with none of the presets' variables set but those in env.
func loadCredentials(t *testing.T, items string, env ...string) (*Config, error) {
	t.Helper()
	t.Setenv("HOME", t.TempDir())
	for _, name := range CredentialPresets() {
		for _, variable := range slices.Concat(credentialPresets[name].urlVars, Credential{Name: name}.ForSandbox().Withheld) {
			t.Setenv(variable, "")
		}
	}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
	file := filepath.Join(t.TempDir(), "sandgate.yaml")
	if err := os.WriteFile(file, []byte(`
sandboxes: [{name: box, docker: {container: box}, env: [TAKEN=1]}]
forges:
  - {url: "https://github.com", token_env: T, repositories: [a/b]}
  - {url: "http://127.0.0.1:3000/git", kind: gitea, token_env: T, repositories: [a/b]}
  - {url: "https://git.example", api_url: "https://rest.example/v3", token_env: T, repositories: [a/b]}
credentials: [`+items+"]"), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(file)
}

func TestCredentialProblems(t *testing.T) {
	const own = "{name: a, token_env: A, url_var: A_URL, sandboxes: [box], url: "
	const good = own + "'https://a.example'"
	for items, want := range map[string]string{
		"{name: antropic}":                                         "is not a preset (anthropic, bedrock, gemini, npm, openai)",
		"{name: npm}, {name: npm}":                                 "duplicate",
		"{name: npm, sandboxes: [other]}":                          `no sandbox is named "other"`,
		"{name: a, url: 'https://a.example', url_var: A}":          "needs token_env or token_file",
		"{name: a, url: 'https://a.example', token_env: A}":        "url_var: must name the variable",
		own + "'http://a.example'}":                                "in the clear",
		own + "'https://u:p@a.example'}":                           "cannot hold a user",
		own + "'https://GitHub.com.:443/x'}":                       "go around the git gate",
		own + "'https://api.github.com'}":                          "go around the git gate",
		own + "'https://uploads.github.com'}":                      "go around the git gate",
		own + "'http://localhost:3000/other'}":                     "go around the git gate",
		own + "'https://rest.example'}":                            "go around the git gate",
		good + ", header: 'X-Key: fixed'}":                         "must be one header with {token}",
		good + `, header: "A: {token}\nB: c"}`:                     "must be one header with {token}",
		good + ", allow: []}":                                      "is empty",
		good + ", allow: [/v1]}":                                   "is not a method",
		good + ", allow: ['GET /v1/[']}":                           "is not a method",
		good + ", token_var: TAKEN}":                               "sets TAKEN, and so does the env of sandbox box",
		good + "}, {name: npm, url_var: A_URL, sandboxes: ['b*']}": "sets A_URL, and so does the credential a",
	} {
		if _, err := loadCredentials(t, items); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", items, err, want)
		}
	}
	if _, err := loadCredentials(t, "{name: openai}", "OPENAI_BASE_URL=https://api.github.com"); err == nil || !strings.HasPrefix(err.Error(), "OPENAI_BASE_URL: ") {
		t.Errorf("a forge's address in a variable gave %v", err)
	}
	for _, address := range []string{"https://npm.pkg.github.com", "http://127.0.0.1:3001"} {
		if _, err := loadCredentials(t, own+"'"+address+"'}"); err != nil {
			t.Errorf("%s gave %v", address, err)
		}
	}
}

func TestCredentialPresetDefaults(t *testing.T) {
	for _, test := range []struct{ item, env, want string }{
		{"anthropic", "", "https://api.anthropic.com ANTHROPIC_API_KEY X-Api-Key: T"},
		{"anthropic", "ANTHROPIC_AUTH_TOKEN=t ANTHROPIC_BASE_URL=https://a.example/x/", "https://a.example/x ANTHROPIC_AUTH_TOKEN Authorization: Bearer T"},
		{"anthropic, url: 'https://b.example', token_env: MINE", "ANTHROPIC_AUTH_TOKEN=t ANTHROPIC_BASE_URL=https://a.example", "https://b.example MINE X-Api-Key: T"},
		{"openai", "", "https://api.openai.com/v1 OPENAI_API_KEY Authorization: Bearer T"},
		{"gemini", "GOOGLE_API_KEY=t", "https://generativelanguage.googleapis.com GOOGLE_API_KEY X-Goog-Api-Key: T"},
		{"bedrock", "AWS_REGION=eu-west-1", "https://bedrock-runtime.eu-west-1.amazonaws.com AWS_BEARER_TOKEN_BEDROCK Authorization: Bearer T"},
		{"npm", "", "https://registry.npmjs.org NPM_TOKEN Authorization: Bearer T"},
	} {
		c, err := loadCredentials(t, "{name: "+test.item+"}", strings.Fields(test.env)...)
		if err != nil {
			t.Fatal(err)
		}
		name, value := c.Credentials[0].HeaderFor("T")
		if got := c.Credentials[0].URL + " " + c.Credentials[0].TokenEnv + " " + name + ": " + value; got != test.want {
			t.Errorf("%s with %q gave %s, want %s", test.item, test.env, got, test.want)
		}
	}
}

func TestCredentialPresetRoutes(t *testing.T) {
	for name, routes := range map[string]struct{ allowed, refused string }{
		"anthropic": {"POST /v1/messages,POST /v1/messages/count_tokens,GET /v1/models,HEAD /v1/models/m", "POST /v1/files,POST /v1/messages/batches,GET /v1/organizations/api_keys,GET /v1/messages"},
		"openai":    {"POST /responses,POST /chat/completions,GET /models", "POST /files,GET /responses/r,GET /chat/completions,DELETE /models/m,POST /organization/admin_api_keys"},
		"gemini":    {"POST /v1beta/models/gemini-2.5-pro:streamGenerateContent,GET /v1/models", "POST /upload/v1beta/files,GET /v1beta/files,POST /v1beta/models/m:batchGenerateContent"},
		"bedrock":   {"POST /model/a.b:0/invoke,POST /model/arn:aws/p/converse-stream", "POST /async-invoke,GET /model/m/invoke"},
		"npm":       {"GET /left-pad,GET /@a/b,GET /@a/b/-/b-1.0.0.tgz,POST /-/npm/v1/security/advisories/bulk", "PUT /left-pad,GET /-/npm/v1/tokens,POST /-/npm/v1/tokens,GET /-/whoami"},
	} {
		c := Credential{Allow: credentialPresets[name].allow}
		for want, list := range map[bool]string{true: routes.allowed, false: routes.refused} {
			for route := range strings.SplitSeq(list, ",") {
				if method, path, _ := strings.Cut(route, " "); c.Allows(method, path) != want {
					t.Errorf("%s allows %s: %v, want %v", name, route, !want, want)
				}
			}
		}
	}
}
