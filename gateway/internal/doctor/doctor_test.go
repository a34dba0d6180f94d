package doctor

import (
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/wire"
)

func TestExposuresAreGroupedByKind(t *testing.T) {
	if got := checkExposures(nil); len(got) != 1 || got[0].Outcome != CheckOK {
		t.Errorf("got %v, want one check that passes", got)
	}
	got := checkExposures([]wire.Exposure{{Kind: wire.PrivateKey, Where: "/a"}, {Kind: wire.DockerHost, Where: "DOCKER_HOST"}, {Kind: wire.PrivateKey, Where: "/b"}})
	if len(got) != 2 || got[0].Outcome != CheckFailed || !strings.HasSuffix(got[0].Detail, ": /a, /b") || got[1].Outcome != CheckWarning {
		t.Errorf("got %v, want a failure for both keys and a warning", got)
	}
}
