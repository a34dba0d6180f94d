// Package githubapp gets the short-lived tokens of a GitHub App's installation, and renews them.
package githubapp

import (
	"context"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/sync/singleflight"

	"github.com/sandgate/sandgate/internal/valid"
)

const (
	// renewBefore is how long before its end a token is replaced. GitHub's last an hour.
	renewBefore = 10 * time.Minute
	// retryAfter is the pause after a failed renewal, while the old token still serves.
	retryAfter     = 30 * time.Second
	requestTimeout = 30 * time.Second
	maxAnswer      = 16 << 20
)

// An Installation is an App as one account has installed it. It is safe for concurrent use.
// Its errors can name files on the gateway, and never hold a key or a token.
type Installation struct {
	// API is the root of GitHub's REST API.
	API   string
	AppID string
	ID    int64
	// ReadKey returns the App's private key in PEM. It is called for each signature, so the key can be rotated.
	ReadKey func() ([]byte, error)
	Now     func() time.Time

	renewal singleflight.Group

	mu      sync.Mutex // guards the rest
	current Token
	watcher func(token string)
}

// A Token is an installation's token.
type Token struct {
	Value string `json:"token"`
	// Permissions gives "read" or "write" for a name such as "contents".
	Permissions map[string]string `json:"permissions"`
	Expires     time.Time         `json:"expires_at"`

	renewAt time.Time
}

// Watch has watcher called with the current token, if any, and with each new one before it is used.
func (i *Installation) Watch(watcher func(token string)) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.watcher = watcher; i.current.Value != "" {
		watcher(i.current.Value)
	}
}

func (i *Installation) held() Token {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.current
}

// Token returns a token that has not expired. Callers that find it due share one renewal.
func (i *Installation) Token(transport http.RoundTripper) (Token, error) {
	token, err, _ := i.renewal.Do("", func() (any, error) {
		if held := i.held(); i.Now().Before(held.renewAt) {
			return held, nil
		}
		token, err := i.Renew(transport)
		i.mu.Lock()
		defer i.mu.Unlock()
		if retry := i.Now().Add(retryAfter).Round(0); err != nil && retry.Before(i.current.Expires) {
			i.current.renewAt = retry
			return i.current, nil
		}
		return token, err
	})
	return token.(Token), err
}

// Renew gets a new token now, which has the installation's present permissions.
func (i *Installation) Renew(transport http.RoundTripper) (Token, error) {
	var token Token
	// Without its monotonic reading, the time also counts while the machine sleeps.
	asked := i.Now().Round(0)
	header, err := i.call(transport, http.MethodPost, fmt.Sprintf("/app/installations/%d/access_tokens", i.ID), &token)
	if err != nil {
		return Token{}, err
	}
	if issued, err := http.ParseTime(header.Get("Date")); err == nil { // GitHub's clock may differ from ours.
		token.Expires = asked.Add(token.Expires.Sub(issued))
	}
	if token.Value == "" || !valid.Token(token.Value) || !token.Expires.After(asked) {
		return Token{}, fmt.Errorf("GitHub App %s: the answer from %s holds no current token", i.AppID, i.API)
	}
	token.renewAt = token.Expires.Add(-min(renewBefore, token.Expires.Sub(asked)/2))
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.current = token; i.watcher != nil {
		i.watcher(token.Value)
	}
	return token, nil
}

// Login returns the account that the tokens act as, such as my-app[bot].
func (i *Installation) Login(transport http.RoundTripper) (string, error) {
	var app struct{ Slug string }
	if _, err := i.call(transport, http.MethodGet, "/app", &app); err != nil {
		return "", err
	}
	if app.Slug == "" {
		return "", fmt.Errorf("GitHub App %s: the answer from %s does not name the App", i.AppID, i.API)
	}
	return app.Slug + "[bot]", nil
}

// Key reads and parses the App's private key.
func (i *Installation) Key() (*rsa.PrivateKey, error) {
	text, err := i.ReadKey()
	if err != nil {
		return nil, fmt.Errorf("GitHub App %s: read key_file: %w", i.AppID, err)
	}
	key, err := jwt.ParseRSAPrivateKeyFromPEM(text)
	if err != nil {
		return nil, fmt.Errorf("GitHub App %s: key_file is not an RSA private key in PEM with no passphrase: use the .pem file from the App's settings", i.AppID)
	}
	return key, nil
}

// call makes a request as the App itself.
func (i *Installation) call(transport http.RoundTripper, method, path string, result any) (http.Header, error) {
	key, err := i.Key()
	if err != nil {
		return nil, err
	}
	// GitHub allows ten minutes at most. These times leave room for a clock that is a little off.
	signed, err := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
		Issuer: i.AppID, IssuedAt: jwt.NewNumericDate(i.Now().Add(-time.Minute)), ExpiresAt: jwt.NewNumericDate(i.Now().Add(8 * time.Minute)),
	}).SignedString(key)
	if err != nil {
		return nil, fmt.Errorf("GitHub App %s: sign with key_file: %w", i.AppID, err)
	}
	// No one caller's context may end a renewal that others wait for.
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, i.API+path, nil)
	if err != nil {
		return nil, err
	}
	request.Close = true
	request.Header = http.Header{"Authorization": {"Bearer " + signed}, "Accept": {"application/vnd.github+json"}, "User-Agent": {"sandgate"}}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("GitHub App %s: no answer from %s: %w", i.AppID, request.URL.Host, err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		advice := map[int]string{
			http.StatusUnauthorized: ": check app.id, app.key_file and this machine's clock",
			http.StatusForbidden:    ": the installation may be suspended",
			http.StatusNotFound:     ": check app.installation_id and api_url",
		}[response.StatusCode]
		return nil, fmt.Errorf("GitHub App %s: %s answered %d to %s %s%s", i.AppID, request.URL.Host, response.StatusCode, method, path, advice)
	}
	if json.NewDecoder(io.LimitReader(response.Body, maxAnswer)).Decode(result) != nil {
		return nil, fmt.Errorf("GitHub App %s: the answer to %s %s is unreadable", i.AppID, method, path)
	}
	return response.Header, nil
}
