package kubernetes

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/sandgate/sandgate/internal/config"
)

func TestEveryNameFitsKubernetes(t *testing.T) {
	long := strings.Repeat("x", 127)
	p := &Provisioner{gatewayID: "abcdefghij", template: config.Template{Name: long + "_"}}
	seen := map[string]bool{}
	for _, name := range []string{"a", "A", "a.b", "a-b", "a_b", "a-", "a..b", "warm.k3x7", long + "1", long + "2"} {
		meta := p.metadata(name)
		problems := validation.IsDNS1123Label(meta.Name)
		for _, value := range meta.Labels {
			problems = append(problems, validation.IsValidLabelValue(value)...)
		}
		if len(problems) > 0 || seen[meta.Name] || !p.owns(&meta) {
			t.Errorf("%s becomes %+v: %v", name, meta, problems)
		}
		seen[meta.Name] = true
		if meta.Name += "-copy"; p.owns(&meta) {
			t.Errorf("a copy of %s passes for the gateway's own", name)
		}
	}
}
