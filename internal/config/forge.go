package config

import (
	"cmp"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// A Forge is a git host for which the gateway holds a token.
type Forge struct {
	// Kind is `github`, `gitea` (also for Forgejo) or `gitlab`.
	Kind string `mapstructure:"kind"`
	// URL is an address such as `https://github.com`. It is required.
	//
	// Like APIURL, it has no final slash once loaded.
	URL string `mapstructure:"url"`
	// APIURL is where API requests go. The default is derived from `url` and `kind`.
	APIURL string `mapstructure:"api_url"`
	// TokenEnv is the variable that holds the token.
	TokenEnv string `mapstructure:"token_env"`
	// TokenFile is a file that holds it instead, read at each request.
	TokenFile string `mapstructure:"token_file"`
	// Username goes with the token to git.
	Username string `mapstructure:"username"`
	// App is set if the tokens are those of a GitHub App.
	App *App `mapstructure:"app"`
	// CAFile holds more PEM certificates to trust.
	CAFile string `mapstructure:"ca_file"`
	// Repositories are globs such as `acme/*`, in any letter case. `group/**` includes subgroups. It is required.
	Repositories []string `mapstructure:"repositories"`
	// Sandboxes are names or globs of the configured and registered sandboxes that may use it.
	Sandboxes []string `mapstructure:"sandboxes"`
	// Templates are names or globs of the templates whose sandboxes may use it.
	Templates []string `mapstructure:"templates"`
	// Merge is nil if nothing may be merged.
	Merge *Merge `mapstructure:"merge"`
}

// Token reads the token from its variable or file, afresh each time. It is not for a forge with an App.
func (f Forge) Token() (string, error) {
	return readToken("forge "+f.URL, f.TokenEnv, f.TokenFile, "put the forge's token in it")
}

// Serves reports whether a configured or registered sandbox may use the forge.
func (f Forge) Serves(sandbox string) bool { return matchesAny(f.Sandboxes, sandbox) }

// ServesTemplate reports whether the sandboxes made from template may use the forge.
func (f Forge) ServesTemplate(template string) bool { return matchesAny(f.Templates, template) }

func matchesAny(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		matched, _ := path.Match(glob, name)
		return matched
	})
}

func (c *Config) normalizeForges(at keyPath) {
	for i := range c.Forges {
		f, at := &c.Forges[i], at.item(i)
		if f.URL == "" {
			at.key("url").errorf("is required, such as https://github.com")
		}
		normalizeForgeURL(at.key("url"), &f.URL)
		normalizeForgeURL(at.key("api_url"), &f.APIURL)
		at.key("kind").oneOf(&f.Kind, GitHub, GitHub, Gitea, GitLab)
		f.APIURL = cmp.Or(f.APIURL, defaultAPIURL(f.Kind, f.URL))
		if f.Merge != nil {
			f.Merge.normalize(at.key("merge"), f.Kind)
		}
		f.Username = cmp.Or(f.Username, "x-access-token")
		if strings.Contains(f.Username, ":") {
			at.key("username").errorf("cannot hold a colon")
		}
		normalizeToken(at, f.TokenEnv, &f.TokenFile, uniqueSet{})
		if f.App != nil {
			f.App.normalize(at.key("app"), f)
		} else if f.TokenEnv+f.TokenFile == "" {
			at.errorf("needs token_env or token_file, or app")
		}
		at.key("ca_file").resolve(&f.CAFile)
		f.checkRepositories(at.key("repositories"))
		checkNames(at.key("sandboxes"), "sandbox", f.Sandboxes, c.sandboxNames())
		checkNames(at.key("templates"), "template", f.Templates, c.templateNames())
		if len(f.Sandboxes)+len(f.Templates) == 0 {
			at.warnf("the forge lists no sandboxes, so none can use it")
		}
	}
}

// defaultAPIURL returns where the site at address serves its API. The sites that
// GitHub hosts have theirs on a subdomain, and an Enterprise server has it below a path.
func defaultAPIURL(kind, address string) string {
	switch kind {
	case Gitea:
		return address + "/api/v1"
	case GitLab:
		return address + "/api/v4"
	}
	host, secure := strings.CutPrefix(address, "https://")
	if secure && !strings.Contains(host, "/") && (host == "github.com" || strings.HasSuffix(host, ".ghe.com")) {
		return "https://api." + host
	}
	return address + "/api/v3"
}

func (f *Forge) checkRepositories(at keyPath) {
	if len(f.Repositories) == 0 {
		at.errorf("list the repositories that the token is for, such as acme/app or acme/*")
	}
	for i, glob := range f.Repositories {
		f.Repositories[i] = strings.TrimSuffix(glob, ".git")
		if !doublestar.ValidatePattern(glob) || strings.ContainsAny(glob, ": @") || f.URL == "https://github.com" && !strings.Contains(glob, "/") ||
			slices.Contains(strings.Split(glob, "/"), "") {
			at.item(i).errorf("%q is not OWNER/NAME or a glob of that, such as acme/*", glob)
		}
	}
}

func normalizeForgeURL(at keyPath, address *string) {
	normalizeTokenURL(at, address, "https://github.com", "username")
}

// normalizeTokenURL checks an address that a token is sent to. userKey is the key that takes the place of a user in it.
func normalizeTokenURL(at keyPath, address *string, example, userKey string) {
	if *address == "" {
		return
	}
	u, err := url.Parse(*address)
	switch {
	case err != nil || u.Hostname() == "" || u.RawQuery+u.Fragment != "" || u.Scheme != "https" && u.Scheme != "http":
		at.errorf("must be an address such as %s", example)
	case u.User != nil:
		at.errorf("cannot hold a user or a token: use %s, and token_env or token_file", userKey)
	case u.Scheme == "http" && !isLoopback(u.Hostname()):
		at.errorf("%s would send the token in the clear: use https (http is for loopback only)", *address)
	default:
		u.Host = strings.ToLower(u.Host)
		if u.Scheme == "https" {
			u.Host = strings.TrimSuffix(u.Host, ":443")
		}
		*address = strings.TrimRight(u.String(), "/")
	}
}
