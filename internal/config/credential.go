package config

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sandgate/sandgate/internal/valid"
)

// A Credential is a token for an HTTP API, which the gateway adds to a sandbox's requests.
type Credential struct {
	// Name is your own name, or a preset that fills in the other keys but for the last two. It is required.
	Name string `mapstructure:"name"`
	// URL is where requests go. It is required.
	//
	// It has no final slash once loaded.
	URL string `mapstructure:"url"`
	// Header is the header that carries the token.
	Header string `mapstructure:"header"`
	// TokenEnv is the gateway's variable that holds the token.
	TokenEnv string `mapstructure:"token_env"`
	// TokenFile is a file that holds it instead, read at each request.
	TokenFile string `mapstructure:"token_file"`
	// URLVar is the sandbox's variable for the base URL. It is required.
	URLVar string `mapstructure:"url_var"`
	// TokenVar is the sandbox's variable for a placeholder token.
	TokenVar string `mapstructure:"token_var"`
	// Allow are routes such as `GET /v1/**`, where `*` does not cross a `/`. `GET` also allows `HEAD`. The default is
	// every route.
	Allow []string `mapstructure:"allow"`
	// Sandboxes are the sandboxes that may use it, as for a forge.
	Sandboxes []string `mapstructure:"sandboxes"`
	// Templates are the templates whose sandboxes may use it.
	Templates []string `mapstructure:"templates"`
}

const tokenMark = "{token}"

var (
	headerLine = regexp.MustCompile(`^[A-Za-z0-9_-]+:[ -~]*\{token\}[ -~]*$`)
	routeLine  = regexp.MustCompile(`^([A-Z]+|\*) /[^\s?#]*$`)
)

// Token reads the token from its variable or file, afresh each time.
func (c Credential) Token() (string, error) {
	return readToken("credential "+c.Name, c.TokenEnv, c.TokenFile, "put the API key in it")
}

// HeaderFor returns the header that carries token.
func (c Credential) HeaderFor(token string) (name, value string) {
	name, value, _ = strings.Cut(c.Header, ":")
	return name, strings.ReplaceAll(strings.TrimSpace(value), tokenMark, token)
}

// Allows reports whether one of the routes matches a decoded path below URL. A route for GET also allows HEAD.
func (c Credential) Allows(method, path string) bool {
	return slices.ContainsFunc(c.Allow, func(route string) bool {
		allowed, glob, _ := strings.Cut(route, " ")
		return (allowed == "*" || allowed == method || allowed == "GET" && method == "HEAD") && doublestar.MatchUnvalidated(glob, path)
	})
}

// Serves reports whether a configured or registered sandbox may use the credential.
func (c Credential) Serves(sandbox string) bool { return matchesAny(c.Sandboxes, sandbox) }

// ServesTemplate reports whether the sandboxes made from template may use the credential.
func (c Credential) ServesTemplate(template string) bool { return matchesAny(c.Templates, template) }

func (c *Config) normalizeCredentials(at keyPath) {
	names := uniqueSet{}
	for i := range c.Credentials {
		credential, at := &c.Credentials[i], at.item(i)
		names.addName(at.key("name"), credential.Name)
		credential.normalize(at)
		for _, f := range c.Forges {
			if f.isAt(credential.URL) {
				at.key("url").errorf("%s is an address of the forge %s, so a sandbox could go around the git gate with it: remove the credential, and use git and gh", credential.URL, f.URL)
				break
			}
		}
		checkNames(at.key("sandboxes"), "sandbox", credential.Sandboxes, c.sandboxNames())
		checkNames(at.key("templates"), "template", credential.Templates, c.templateNames())
		if len(credential.Sandboxes)+len(credential.Templates) == 0 {
			at.warnf("the credential lists no sandboxes, so none can use it")
		}
	}
	for _, s := range c.Sandboxes {
		c.checkCredentialVariables(at, "sandbox "+s.Name, s.Env, func(c Credential) bool { return c.Serves(s.Name) })
	}
	for _, t := range c.Templates {
		c.checkCredentialVariables(at, "template "+t.Name, t.Env, func(c Credential) bool { return c.ServesTemplate(t.Name) })
	}
}

func (c *Credential) normalize(at keyPath) {
	if at.key("allow").isWritten() && len(c.Allow) == 0 {
		at.key("allow").errorf("is empty: list routes such as \"GET /v1/**\", or remove the key")
	}
	if preset, ok := credentialPresets[c.Name]; ok {
		preset.fill(at, c)
	} else if c.URL == "" {
		at.errorf("%q is not a preset (%s): any other credential needs a url, in a configuration file", c.Name, strings.Join(CredentialPresets(), ", "))
		return
	}
	normalizeTokenURL(at.key("url"), &c.URL, "https://api.example.com/v1", "header")
	if c.Header = cmp.Or(c.Header, bearerHeader); !headerLine.MatchString(c.Header) {
		// The value is not repeated: it may hold the token itself.
		at.key("header").errorf("must be one header with %s in its value, such as %q", tokenMark, bearerHeader)
	}
	normalizeToken(at, c.TokenEnv, &c.TokenFile, uniqueSet{})
	if c.TokenEnv+c.TokenFile == "" {
		at.errorf("needs token_env or token_file")
	}
	if !valid.EnvName(c.URLVar) {
		at.key("url_var").errorf("must name the variable in which the sandbox finds the base URL, such as BILLING_URL")
	}
	if c.TokenVar != "" && !valid.EnvName(c.TokenVar) {
		at.key("token_var").errorf("must be the name of a variable, such as BILLING_KEY")
	}
	if len(c.Allow) == 0 {
		c.Allow = []string{"* /**"}
	}
	for i, route := range c.Allow {
		method, glob, _ := strings.Cut(strings.TrimSpace(route), " ")
		c.Allow[i] = strings.ToUpper(method) + " " + strings.TrimSpace(glob)
		if !routeLine.MatchString(c.Allow[i]) || !doublestar.ValidatePattern(glob) {
			at.key("allow").item(i).errorf("%q is not a method or *, and then a path with no query, such as \"GET /v1/**\"", route)
		}
	}
}

// checkCredentialVariables refuses a variable that has two sources in one sandbox or template.
func (c *Config) checkCredentialVariables(at keyPath, owner string, env []string, serves func(Credential) bool) {
	sources := map[string]string{}
	for _, entry := range env {
		name, _, _ := strings.Cut(entry, "=")
		sources[name] = "the env of " + owner
	}
	for i, credential := range c.Credentials {
		if !serves(credential) {
			continue
		}
		offer := credential.ForSandbox()
		for _, name := range slices.Concat(offer.URLVars, offer.TokenVars) {
			if source, taken := sources[name]; taken {
				at.item(i).errorf("sets %s, and so does %s: remove one of them", name, source)
			}
			sources[name] = fmt.Sprintf("the credential %s for %s", credential.Name, owner)
		}
	}
}

// isAt reports whether address leads to the forge's site or to its API, whatever its path.
func (f Forge) isAt(address string) bool {
	server, site := serverOf(address), serverOf(f.URL)
	return server != "" && slices.Contains([]string{site, serverOf(f.APIURL), "api." + site, "uploads." + site, "www." + site}, server)
}

// serverOf returns a URL's host and port in one spelling, or "" if it has none.
func serverOf(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return ""
	}
	host, port := strings.TrimSuffix(strings.ToLower(u.Hostname()), "."), "443"
	if isLoopback(host) {
		host = "localhost"
	}
	if u.Scheme == "http" {
		port = "80"
	}
	return net.JoinHostPort(host, cmp.Or(strings.TrimLeft(u.Port(), "0"), port))
}
