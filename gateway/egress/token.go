package egress

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/gateway/egress/internal/forge"
	"github.com/sandgate/sandgate/internal/config"
)

// A TokenTrial is the result of testing a forge's token with a request that changes nothing.
type TokenTrial struct {
	// Repository is the repository that was tested. It is empty if the settings
	// list only globs, in which case the API's /user route was tested instead.
	Repository string
	Status     int
}

// TryToken tests a forge's token with the first request of a push to its first repository.
// A fetch would not do, since a public repository can be fetched with any token.
func TryToken(ctx context.Context, settings config.Forge) (trial TokenTrial, err error) {
	f, err := forge.New(settings)
	if err != nil {
		return trial, err
	}
	token, err := f.Token()
	if err != nil {
		return trial, err
	}
	basic := "Basic " + base64.StdEncoding.EncodeToString([]byte(f.Username+":"+token))
	if i := slices.IndexFunc(settings.Repositories, func(glob string) bool { return !strings.ContainsAny(glob, `*?[{\`) }); i >= 0 {
		trial.Repository = settings.Repositories[i]
		trial.Status, err = statusAt(ctx, f, settings.URL+"/"+trial.Repository+".git/info/refs?service=git-receive-pack", basic)
		return trial, err
	}
	trial.Status, err = statusAt(ctx, f, settings.APIURL+"/user", "token "+token)
	if trial.Status == http.StatusUnauthorized {
		// A host that serves only git accepts only basic authentication.
		trial.Status, err = statusAt(ctx, f, settings.APIURL+"/user", basic)
	}
	return trial, err
}

func statusAt(ctx context.Context, f *forge.Forge, address, authorization string) (int, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return 0, err
	}
	request.Close = true // Nothing would close an idle connection.
	request.Header = http.Header{"User-Agent": {"git/2 (sandgate)"}, "Authorization": {authorization}}
	response, err := f.Transport.RoundTrip(request)
	if err != nil {
		return 0, fmt.Errorf("no answer from %s: %w", request.URL.Host, err)
	}
	_ = response.Body.Close()
	return response.StatusCode, nil
}
