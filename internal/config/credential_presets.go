package config

import (
	"cmp"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/internal/wire"
)

const bearerHeader = "Authorization: Bearer " + tokenMark

// A credentialPreset holds the defaults for a well-known API.
type credentialPreset struct {
	// url may hold {region}, for the gateway's AWS region.
	url string
	// urlVars hold the base URL, both on the gateway and in the sandbox.
	urlVars []string
	// tokens are where the gateway looks for a token, in order.
	tokens []tokenSource
	// tokenVars hold the placeholder in the sandbox.
	tokenVars []string
	// allow leaves out whatever else a key can do, such as making keys or storing files.
	allow []string
}

type tokenSource struct{ variable, header string }

var credentialPresets = map[string]credentialPreset{
	"anthropic": {
		url: "https://api.anthropic.com", urlVars: []string{"ANTHROPIC_BASE_URL"},
		tokens:    []tokenSource{{"ANTHROPIC_API_KEY", "X-Api-Key: {token}"}, {"ANTHROPIC_AUTH_TOKEN", bearerHeader}},
		tokenVars: []string{"ANTHROPIC_API_KEY"},
		allow:     []string{"POST /v1/messages", "POST /v1/messages/count_tokens", "GET /v1/models/**"},
	},
	"openai": {
		url: "https://api.openai.com/v1", urlVars: []string{"OPENAI_BASE_URL"},
		tokens:    []tokenSource{{"OPENAI_API_KEY", bearerHeader}, {"CODEX_API_KEY", bearerHeader}},
		tokenVars: []string{"OPENAI_API_KEY", "CODEX_API_KEY"},
		allow:     []string{"POST /{responses,chat/completions,completions,embeddings}", "POST /responses/{compact,input_tokens}", "GET /models/**"},
	},
	"gemini": {
		url: "https://generativelanguage.googleapis.com", urlVars: []string{"GOOGLE_GEMINI_BASE_URL"},
		tokens:    []tokenSource{{"GEMINI_API_KEY", "X-Goog-Api-Key: {token}"}, {"GOOGLE_API_KEY", "X-Goog-Api-Key: {token}"}},
		tokenVars: []string{"GEMINI_API_KEY"},
		allow: []string{
			"POST /{v1,v1beta,v1alpha}/models/*:{generateContent,streamGenerateContent,countTokens,embedContent,batchEmbedContents}",
			"GET /{v1,v1beta,v1alpha}/models", "GET /{v1,v1beta,v1alpha}/models/*",
		},
	},
	"bedrock": {
		url: "https://bedrock-runtime.{region}.amazonaws.com", urlVars: []string{"AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "ANTHROPIC_BEDROCK_BASE_URL"},
		tokens:    []tokenSource{{"AWS_BEARER_TOKEN_BEDROCK", bearerHeader}},
		tokenVars: []string{"AWS_BEARER_TOKEN_BEDROCK"},
		// A model may be named by an ARN, which holds a slash.
		allow: []string{"POST /model/**/{invoke,invoke-with-response-stream,converse,converse-stream,count-tokens}"},
	},
	wire.NPMCredential: {
		url: "https://registry.npmjs.org", urlVars: []string{"npm_config_registry", "NPM_CONFIG_REGISTRY"},
		tokens:    []tokenSource{{"NPM_TOKEN", bearerHeader}, {"NODE_AUTH_TOKEN", bearerHeader}},
		tokenVars: []string{"NPM_TOKEN", "NODE_AUTH_TOKEN"},
		// The routes for accounts and tokens are below /-/.
		allow: []string{"GET /[!-]*", "GET /[!-]*/**", "GET /-/{ping,v1/search}", "POST /-/npm/v1/security/{advisories/bulk,audits/quick}"},
	},
}

// CredentialPresets returns the names of the presets, sorted.
func CredentialPresets() []string { return slices.Sorted(maps.Keys(credentialPresets)) }

// MissingModelPreset returns the preset for the model API whose usual address is on host, or "" if there is none or c has it.
func (c *Config) MissingModelPreset(host string) string {
	for name, p := range credentialPresets {
		if name != wire.NPMCredential && serverOf(p.usualURL()) == serverOf("https://"+host) &&
			!slices.ContainsFunc(c.Credentials, func(c Credential) bool { return c.Name == name }) {
			return name
		}
	}
	return ""
}

func (p credentialPreset) usualURL() string {
	return strings.ReplaceAll(p.url, "{region}", awsRegion())
}

// fill gives c the preset's value for each key that it leaves out.
func (p credentialPreset) fill(at keyPath, c *Credential) {
	for _, name := range p.urlVars {
		if value := strings.TrimSpace(os.Getenv(name)); c.URL == "" && value != "" {
			c.URL, at.loader.origins[at.key("url").path] = value, origin{name: name}
		}
	}
	c.URL = cmp.Or(c.URL, p.usualURL())
	source := p.tokens[0]
	if i := slices.IndexFunc(p.tokens, func(s tokenSource) bool {
		return s.variable == c.TokenEnv || c.TokenEnv+c.TokenFile == "" && os.Getenv(s.variable) != ""
	}); i >= 0 {
		source = p.tokens[i]
	}
	if c.TokenEnv+c.TokenFile == "" {
		c.TokenEnv = source.variable
	}
	c.Header, c.URLVar, c.TokenVar = cmp.Or(c.Header, source.header), cmp.Or(c.URLVar, p.urlVars[0]), cmp.Or(c.TokenVar, p.tokenVars[0])
	if len(c.Allow) == 0 {
		c.Allow = slices.Clone(p.allow)
	}
}

func awsRegion() string {
	return cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"), "us-east-1")
}

// IsNPM reports whether the credential is the preset for an npm registry.
func (c Credential) IsNPM() bool { return c.Name == wire.NPMCredential }

// ForSandbox returns what a sandbox's runner is told of the credential. It holds no secret.
func (c Credential) ForSandbox() wire.Credential {
	p := credentialPresets[c.Name]
	// A preset's other variables go with its first, unless the configuration names one of its own.
	variables := func(name string, usual []string) []string {
		if len(usual) > 0 && name == usual[0] {
			return usual
		}
		return strings.Fields(name)
	}
	offer := wire.Credential{
		Name: c.Name, URLVars: variables(c.URLVar, p.urlVars), TokenVars: variables(c.TokenVar, p.tokenVars), Withheld: strings.Fields(c.TokenEnv),
	}
	for _, source := range p.tokens {
		offer.Withheld = append(offer.Withheld, source.variable)
	}
	if c.Name == "bedrock" { // The AWS SDKs make no request without a region.
		offer.Env = []string{"AWS_REGION=" + awsRegion(), "AWS_DEFAULT_REGION=" + awsRegion()}
	}
	if u, err := url.Parse(c.URL); err == nil && c.IsNPM() { // A registry gives its own address for each tarball.
		offer.Env = []string{"npm_config_replace_registry_host=" + u.Hostname()}
	}
	return offer
}
