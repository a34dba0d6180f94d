package forge

import (
	"testing"

	"github.com/sandgate/sandgate/internal/config"
)

func TestFind(t *testing.T) {
	for _, c := range []struct {
		glob, repository string
		want             bool
	}{
		{"group/**", "group/app", true},
		{"group/**", "Group/sub/deeper/app", true},
		{"group/**/lib-*", "group/sub/lib-a", true},
		{"group/**", "groups/app", false},
		{"group/sub/**", "group/sub", false},
		{"group/*", "group/app", true},
		{"group/*", "group/sub/app", false},
	} {
		forges := []*Forge{{settings: config.Forge{Repositories: []string{c.glob}}}}
		if got := Find(forges, c.repository) != nil; got != c.want {
			t.Errorf("%s matches %s: got %t", c.glob, c.repository, got)
		}
	}
}
