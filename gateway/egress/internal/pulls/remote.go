package pulls

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/sandgate/sandgate/gateway/egress/internal/forge"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/wire"
)

var repositoryName = regexp.MustCompile(`^[\w-][\w.-]{0,99}/\.*[\w-][\w.-]{0,99}$`)

// findRemote returns the forge and the repository that the URL of a git remote names.
// Errors leave the URL out, since it can hold a password.
func findRemote(forges []*forge.Forge, remote string) (*forge.Forge, string, error) {
	if host, path, ok := strings.Cut(remote, ":"); ok && !strings.HasPrefix(path, "//") {
		remote = "ssh://" + host + "/" + strings.TrimPrefix(path, "/")
	}
	u, err := url.Parse(remote)
	if err != nil || u.Hostname() == "" {
		return nil, "", fault.New(fault.BadInput, "the git remote is not the URL of a repository on a forge")
	}
	// A URL for SSH has another port than the forge's, and one that gh wrote has none.
	anyPort := u.Port() == "" || strings.HasSuffix(u.Scheme, "ssh")
	for _, samePort := range []bool{true, false} {
		for _, f := range forges {
			host := f.URL.Hostname()
			if !strings.EqualFold(u.Hostname(), host) && !strings.EqualFold(u.Hostname(), wire.AliasOf(host)) ||
				u.Port() != f.URL.Port() && (samePort || !anyPort) {
				continue
			}
			name := strings.TrimSuffix(strings.Trim(strings.TrimPrefix(u.Path, f.URL.Path+"/"), "/"), ".git")
			if (repositoryName.MatchString(name) || f.Kind() == config.GitLab) && forge.Find([]*forge.Forge{f}, name) != nil {
				return f, name, nil
			}
		}
	}
	return nil, "", fault.New(fault.Forbidden, "the repository %.200q is not listed for this sandbox. An operator can add it to `repositories` under `forges`", u.Host+u.Path)
}
