package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

// projectWork clones the repository $1, downloads its dependencies from the module proxy $2, builds it and
// runs its tests. Go's build cache goes by a package's directory, which is new each time, so it holds
// only the standard library in advance. The tests that are skipped fail for root.
const projectWork = `set -e
	cd "$(mktemp -d "$PWD/turn.XXXXXX")"
	export GOPROXY="$2" GOMODCACHE="$PWD/modules" GOFLAGS=-modcacherw GOSUMDB=off GOTOOLCHAIN=local GOENV=off
	git clone -q "$1" app
	cd app
	go mod download
	go build ./...
	go test -count=1 -skip '^TestFailGen' ./...`

// BenchmarkRealProject clones, installs, builds and tests Cobra, in a local sandbox and in a plain shell.
// The sandbox has no network, so it reaches the forge by the git gate and the module proxy by a credential.
func BenchmarkRealProject(b *testing.B) {
	goEnv := func(name string) string { return strings.TrimSpace(succeed(b, exec.Command("go", "env", name))) }
	var cobra struct{ Dir string }
	noError(b, json.Unmarshal([]byte(succeed(b, exec.Command("go", "mod", "download", "-json", "github.com/spf13/cobra"))), &cobra))
	source := filepath.Join(rig.Dir(b), "cobra")
	noError(b, os.CopyFS(source, os.DirFS(cobra.Dir)))
	succeed(b, scriptIn(source, "go mod download"))
	// This machine's module cache now has the dependencies, in the layout of a module proxy.
	modules := httptest.NewServer(http.FileServer(http.Dir(goEnv("GOMODCACHE") + "/cache/download")))
	b.Cleanup(modules.Close)

	f := rig.NewForge(b)
	f.CreateEmpty(b, "acme/app")
	f.Git(b, "acme/app", "--work-tree", source, "add", "-A")
	f.Git(b, "acme/app", "--work-tree", source, "commit", "-m", "Import Cobra")

	root, cache := goEnv("GOROOT"), goEnv("GOCACHE")
	s := &sandbox{name: "box", dir: rig.Dir(b), settings: []string{
		spawnOn, fmt.Sprintf("local: {readable: [%q]}", root), fmt.Sprintf("path: [%q]", root+"/bin"), fmt.Sprintf("writable: [%q]", cache)}}
	serve(b, setup{sandboxes: []*sandbox{s}, env: []string{"MODULES_TOKEN=" + billingToken}, settings: []string{
		"forges: [" + forgeEntry(b, f.URL, f, f.CAFile) + "]",
		fmt.Sprintf(`credentials: [{name: modules, url: %q, url_var: MODULES_URL, token_var: MODULES_KEY, token_env: MODULES_TOKEN, allow: ["GET /**"], sandboxes: [box]}]`, modules.URL)}})
	s.put(b, "work.sh", projectWork)

	through := func() {
		contains(b, "the output", s.sh(b, fmt.Sprintf(`GOCACHE=%q sh work.sh %s/acme/app "$MODULES_URL"`, cache, f.URL)), "ok  \tgithub.com/spf13/cobra\t")
	}
	direct := func() {
		cmd := scriptIn(s.dir, projectWork, strings.Replace(f.URL, "//", "//git:"+f.Token+"@", 1)+"/acme/app", modules.URL)
		cmd.Env = []string{"PATH=" + root + "/bin:/usr/bin:/bin", "HOME=" + s.dir, "GOCACHE=" + cache, "GIT_SSL_CAINFO=" + f.CAFile}
		contains(b, "the output", succeed(b, cmd), "ok  \tgithub.com/spf13/cobra\t")
	}
	direct() // This compiles what is missing of the standard library.
	ms := inTurns(b, 3, rival{1, direct}, rival{1, through})
	b.ReportMetric(ms[0], "direct-ms")
	b.ReportMetric(ms[1], "gateway-ms")
	b.ReportMetric(100*(ms[1]/ms[0]-1), "%-slower")
}
