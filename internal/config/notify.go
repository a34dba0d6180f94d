package config

import (
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/sandgate/sandgate/internal/valid"
)

// A Receiver is a webhook that hears of requests for approval, and of merges.
type Receiver struct {
	// URL is a webhook that hears of [requests for approval](approvals.md) and merges.
	//
	// It is a secret, since whoever has it can post there.
	URL string `mapstructure:"url"`
	// URLEnv is a variable that holds the URL instead.
	URLEnv string `mapstructure:"url_env"`
	// Format is `json` or `slack`.
	Format string `mapstructure:"format"`
	// SecretEnv is the variable with the key that signs posts.
	SecretEnv string `mapstructure:"secret_env"`
}

// The values of Receiver.Format.
const (
	FormatJSON  = "json"
	FormatSlack = "slack"
)

// Resolve returns the receiver's URL, and its signing secret or "". Only the gateway
// calls it, so a client that reads the same configuration needs neither variable.
func (r Receiver) Resolve() (address, secret string, err error) {
	if address = r.URL; r.URLEnv != "" {
		if address = strings.TrimSpace(os.Getenv(r.URLEnv)); address == "" {
			return "", "", fmt.Errorf("the variable %s (url_env) is unset or empty: put the webhook's URL in it", r.URLEnv)
		} else if !isWebURL(address) {
			return "", "", fmt.Errorf("the variable %s (url_env) must hold a URL that starts with https:// or http://", r.URLEnv)
		}
	}
	if r.SecretEnv != "" {
		if secret = strings.TrimSpace(os.Getenv(r.SecretEnv)); secret == "" {
			return "", "", fmt.Errorf("the variable %s (secret_env) is unset or empty: put the signing secret in it", r.SecretEnv)
		}
	}
	return address, secret, nil
}

func isWebURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && (u.Scheme == "https" || u.Scheme == "http") && u.Hostname() != ""
}

// normalize repeats no URL or variable in an error, since either may be the secret itself.
func (r *Receiver) normalize(at keyPath) {
	at.key("format").oneOf(&r.Format, FormatJSON, FormatJSON, FormatSlack)
	switch {
	case (r.URL == "") == (r.URLEnv == ""):
		at.errorf("needs exactly one of url and url_env")
	case r.URL != "" && !isWebURL(r.URL):
		at.key("url").errorf("must be a URL that starts with https:// or http://")
	case r.URLEnv != "" && !valid.EnvName(r.URLEnv):
		at.key("url_env").errorf("must be the name of a variable, such as HOOK_URL")
	}
	if r.SecretEnv != "" && (!valid.EnvName(r.SecretEnv) || strings.HasPrefix(r.SecretEnv, "whsec_")) {
		at.key("secret_env").errorf("must be the name of a variable, such as HOOK_SECRET")
	}
}
