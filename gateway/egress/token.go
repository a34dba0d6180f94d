package egress

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/gateway/egress/internal/forge"
	"github.com/sandgate/sandgate/gateway/egress/internal/pulls"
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
	account := "/user"
	if app := f.App(); app != nil {
		account = "/installation/repositories"
		// A token keeps the permissions that it was made with, and an operator may just have changed them.
		if _, err := app.Renew(f.Transport); err != nil {
			return trial, err
		}
	}
	token, err := f.Token()
	if err != nil {
		return trial, err
	}
	basic := "Basic " + base64.StdEncoding.EncodeToString([]byte(f.Username+":"+token))
	if trial.Repository = firstRepository(settings); trial.Repository != "" {
		trial.Status, err = statusAt(ctx, f, settings.URL+"/"+trial.Repository+".git/info/refs?service=git-receive-pack", basic)
		return trial, err
	}
	trial.Status, err = statusAt(ctx, f, settings.APIURL+account, "token "+token)
	if trial.Status == http.StatusUnauthorized {
		// A host that serves only git accepts only basic authentication.
		trial.Status, err = statusAt(ctx, f, settings.APIURL+account, basic)
	}
	return trial, err
}

// firstRepository returns the first repository that is listed by its full name, or "".
func firstRepository(settings config.Forge) string {
	if i := slices.IndexFunc(settings.Repositories, func(glob string) bool { return !strings.ContainsAny(glob, `*?[{\`) }); i >= 0 {
		return settings.Repositories[i]
	}
	return ""
}

// A MergeTrial is the result of making the reads that a merge needs.
type MergeTrial struct {
	// Repository is empty if the settings list only globs. Account is the one that the token acts as.
	Repository, Account string
	Problems            []MergeProblem
}

// A MergeProblem stands in the way of the merges that a forge's settings describe.
type MergeProblem = pulls.Problem

// TryMerge tests the token of a forge that has a merge block on its first repository, and changes nothing.
func TryMerge(ctx context.Context, settings config.Forge) (trial MergeTrial, err error) {
	f, err := forge.New(settings)
	if err != nil {
		return trial, err
	}
	defer (&http.Client{Transport: f.Transport}).CloseIdleConnections()
	trial.Repository = firstRepository(settings)
	trial.Account, trial.Problems = pulls.Examine(ctx, f, trial.Repository)
	return trial, nil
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
