package egress

import (
	"errors"
	"net/http"

	"github.com/sandgate/sandgate/gateway/egress/internal/credentials"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/wire"
)

// A CredentialGuard is what the Begin method of a [Guard] must also return for [WithCredentials].
type CredentialGuard = credentials.Guard

// WithCredentials returns a handler that serves the base URLs of a sandbox's credentials, and passes all else to next.
func WithCredentials(next http.Handler, settings []config.Credential, guard Guard) (http.Handler, error) {
	if len(settings) > 0 {
		if _, ok := guard.Begin().(CredentialGuard); !ok {
			return nil, errors.New("the guard cannot record the use of a credential")
		}
	}
	apis, err := credentials.New(settings, func() CredentialGuard { return guard.Begin().(CredentialGuard) })
	if err != nil {
		return nil, err
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Host == wire.CredentialsHost {
			apis.ServeHTTP(w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	}), nil
}
