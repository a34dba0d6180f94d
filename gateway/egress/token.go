package egress

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/gateway/egress/internal/forge"
	"github.com/sandgate/sandgate/internal/config"
)

// A TokenTrial is a forge's answer to a request that needs the token and changes nothing.
type TokenTrial struct {
	// Repository is the one that was asked about. It is empty where all are
	// globs, and the API was asked who the user is.
	Repository string
	Status     int
}

// TryToken asks for what precedes a push to the forge's first repository. A
// fetch would prove nothing where the repository is public.
func TryToken(ctx context.Context, settings config.Forge) (trial TokenTrial, err error) {
	f, err := forge.New(settings)
	if err != nil {
		return trial, err
	}
	token, err := f.Token()
	if err != nil {
		return trial, err
	}
	address := settings.APIURL + "/user"
	if i := slices.IndexFunc(settings.Repositories, func(glob string) bool { return !strings.ContainsAny(glob, `*?[\`) }); i >= 0 {
		trial.Repository = settings.Repositories[i]
		address = settings.URL + "/" + trial.Repository + ".git/info/refs?service=git-receive-pack"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return trial, err
	}
	request.Close = true // The transport is not used again.
	request.Header.Set("User-Agent", "git/2 (sandgate)")
	if trial.Repository != "" {
		request.SetBasicAuth(f.Username, token)
	} else {
		request.Header.Set("Authorization", "token "+token)
	}
	answer, err := f.Transport.RoundTrip(request)
	if err != nil {
		return trial, fmt.Errorf("no answer from %s: %w", request.URL.Host, err)
	}
	trial.Status = answer.StatusCode
	_ = answer.Body.Close()
	return trial, nil
}
