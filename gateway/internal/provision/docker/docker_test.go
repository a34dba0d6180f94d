package docker

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/gateway/internal/provision"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/rig"
)

// A bench is a test's own gateway on an engine.
type bench struct {
	*Provisioner
	t      *testing.T
	engine *rig.Docker
}

func newBench(t *testing.T, engine *rig.Docker, adjust func(*config.Template)) bench {
	t.Helper()
	template := config.Template{Name: "small", Image: engine.Import(t, rig.Busybox), Host: engine.Host,
		WorkingDir: "/mnt/work", Network: config.NoNetwork, Memory: "64m", CPUs: 64, Processes: 64}
	if adjust != nil {
		adjust(&template)
	}
	w, err := New(template, rand.Text()[:8])
	must(t, err)
	t.Cleanup(func() { must(t, w.Close()) })
	return bench{w, t, engine}
}

func (b bench) create(name string) string {
	b.t.Helper()
	must(b.t, b.Create(b.t.Context(), name, "agent", nil))
	return b.id(name)
}

func (b bench) id(name string) string {
	b.t.Helper()
	return b.engine.CLI(b.t, "inspect", "--type", "container", "-f", "{{.Id}}", b.Settings(name).Docker.Container)
}

func (b bench) sh(id, script string) string {
	b.t.Helper()
	return b.engine.CLI(b.t, "exec", id, "sh", "-c", script)
}

func (b bench) wantList(want ...provision.Instance) {
	b.t.Helper()
	got, err := b.List(b.t.Context())
	must(b.t, err)
	equal(b.t, got, want)
}

// wantNothing checks that the engine has no container or volume of this gateway's.
func (b bench) wantNothing() {
	b.t.Helper()
	ours := "label=" + labelGateway + "=" + b.gatewayID
	equal(b.t, b.engine.CLI(b.t, "ps", "-aqf", ours)+b.engine.CLI(b.t, "volume", "ls", "-qf", ours), "")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %#v\nwant %#v", got, want)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v\nwant one with %q", err, text)
	}
}

func TestOnAnEngine(t *testing.T) {
	engine := rig.NewDocker(t)
	t.Run("missing directory", func(t *testing.T) { testMissingDirectory(t, engine) })
	t.Run("gpus", func(t *testing.T) { testMissingGPUs(t, engine, "offers no GPUs") })
	testEngine(t, engine)
}

func TestOnPodman(t *testing.T) {
	engine := rig.NewPodman(t)
	t.Run("gpus", func(t *testing.T) { testMissingGPUs(t, engine, "this engine is Podman") })
	testEngine(t, engine)
}

func testEngine(t *testing.T, engine *rig.Docker) {
	t.Run("logins", func(t *testing.T) { testLogins(t, engine) })
	for name, test := range map[string]func(*testing.T, *rig.Docker){
		"life": testLife, "users": testUsers, "strangers": testStrangers, "failures": testFailures, "pull": testPull,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, engine)
		})
	}
}

func testLife(t *testing.T, engine *rig.Docker) {
	b, ctx := newBench(t, engine, func(c *config.Template) { c.User, c.SizeLimit = "1000:1000", "1m" }), t.Context()
	id := b.create("a")
	// Sandboxes outlive an upgrade, so the label keeps its name.
	equal(t, engine.CLI(t, "inspect", "-f", `{{index .Config.Labels "sandgate.label.owner"}}`, id), "agent")
	b.sh(id, "dd if=/dev/zero of=big bs=1M count=2 && trap '' TERM && kill $(pidof sh)")
	err := b.Create(ctx, "a", "agent", nil)
	equal(t, errors.Is(err, provision.ErrExists), true)
	b.wantList(provision.Instance{Name: "a", Owner: "agent", Running: true})

	must(t, b.Stop(ctx, "a"))
	must(t, b.Stop(ctx, "a"))
	b.wantList(provision.Instance{Name: "a", Owner: "agent"})
	usage, err := b.Sizes(ctx)
	must(t, err)
	equal(t, usage, map[string]provision.Size{"a": {Bytes: 2 << 20, Limit: 1 << 20, Over: true}})
	start := func() bool {
		fresh, err := b.Start(ctx, "a")
		must(t, err)
		return fresh
	}
	for _, wasStopped := range []bool{true, false} {
		equal(t, start(), wasStopped)
		equal(t, b.id("a"), id)
	}

	engine.CLI(t, "rm", "-f", id)
	b.wantList(provision.Instance{Name: "a", Owner: "agent"})
	equal(t, start(), true)
	id = b.id("a")
	equal(t, b.sh(id, "touch more && echo *"), "big more")
	b.wantList(provision.Instance{Name: "a", Owner: "agent", Running: true})

	b.sh(id, "chmod 500 .")
	must(t, b.Stop(ctx, "a"))
	start()
	b.sh(id, "touch writable-again")

	must(t, b.Remove(ctx, "a"))
	must(t, b.Remove(ctx, "a"))
	b.wantNothing()
	_, err = b.Start(ctx, "a")
	equal(t, errors.Is(err, errNotFound), true)
}

func testUsers(t *testing.T, engine *rig.Docker) {
	source := engine.Run(t, rig.Busybox)
	engine.CLI(t, "exec", source, "sh", "-c", `mkdir -p /etc /mnt/work /real && ln -s real /link && echo dev:x:7:8::/:/bin/sh >/etc/passwd &&
		touch /mnt/work/seed && chown 5:5 /mnt/work`)
	engine.CLI(t, "commit", "-c", "USER dev", source, "with-user")
	for _, c := range []struct{ user, dir, want string }{
		{"", "/mnt/work", "7:8 new seed"}, {"root", "/mnt/work", ""}, {"0", "/mnt/work", "0:0 new seed"}, {"9:10", "/link", "9:10 new"},
	} {
		b := newBench(t, engine, func(t *config.Template) { t.Image, t.User, t.WorkingDir = "with-user", c.user, c.dir })
		if c.want == "" {
			err := b.Create(t.Context(), "a", "agent", nil)
			wantError(t, err, "no such user")
			b.wantNothing()
			continue
		}
		equal(t, b.sh(b.create("a"), "touch new && echo $(stat -c %u:%g .) *"), c.want)
	}
}

func testStrangers(t *testing.T, engine *rig.Docker) {
	b, ctx := newBench(t, engine, nil), t.Context()
	other := newBench(t, engine, nil)
	theirs := other.create("a")
	engine.CLI(t, "volume", "create", b.containerName("volume"))
	stranger := engine.Run(t, rig.Busybox, "--name", b.containerName("container"))
	for _, name := range []string{"volume", "container", "a"} {
		if name != "a" {
			err := b.Create(ctx, name, "agent", nil)
			if !errors.Is(err, provision.ErrExists) {
				t.Errorf("creating %s gives %v, want ErrExists", name, err)
			}
		}
		_, err := b.Start(ctx, name)
		equal(t, errors.Is(err, errNotFound), true)
		must(t, b.Stop(ctx, name))
		must(t, b.Remove(ctx, name))
	}
	b.wantList()
	b.wantNothing()
	engine.CLI(t, "volume", "inspect", b.containerName("volume"))
	equal(t, engine.CLI(t, "inspect", "-f", "{{.State.Running}}", stranger, theirs), "true\ntrue")
}

func testFailures(t *testing.T, engine *rig.Docker) {
	source := engine.Run(t, rig.Busybox)
	engine.CLI(t, "exec", source, "rm", "/bin/sh")
	engine.CLI(t, "commit", source, "no-shell")
	for want, adjust := range map[string]func(*config.Template){
		"sh does not run in image no-shell": func(c *config.Template) { c.Image = "no-shell" },
		"docker network create absent":      func(c *config.Template) { c.Network = "absent" },
		"docker volume create absent":       func(c *config.Template) { c.Mounts = []config.Mount{{Volume: "absent", Target: "/m"}} },
		"cannot reach the Docker engine":    func(c *config.Template) { c.Host = "unix://" + rig.Dir(t) + "/none.sock" },
	} {
		b := newBench(t, engine, adjust)
		err := b.Create(t.Context(), "a", "agent", nil)
		wantError(t, err, want)
		b.wantNothing()
	}
	b := newBench(t, engine, nil)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	err := b.Create(ctx, "a", "agent", nil)
	equal(t, errors.Is(err, context.Canceled), true)
	err = b.Create(t.Context(), "../a", "agent", nil)
	wantError(t, err, "not a valid name")
	b.wantNothing()
}

// Podman makes the directory instead.
func testMissingDirectory(t *testing.T, engine *rig.Docker) {
	absent := rig.Dir(t) + "/absent"
	b := newBench(t, engine, func(c *config.Template) { c.Mounts = []config.Mount{{Directory: absent, Target: "/m"}} })
	wantError(t, b.Create(t.Context(), "a", "agent", nil), "does not exist: "+absent)
	b.wantNothing()
}

func testPull(t *testing.T, engine *rig.Docker) {
	image := engine.Publish(t)
	b := newBench(t, engine, func(c *config.Template) { c.Image = image + ":absent" })
	err := b.Create(t.Context(), "a", "agent", nil)
	wantError(t, err, "pull "+image+":absent")
	b.wantNothing()

	b = newBench(t, engine, func(c *config.Template) { c.Image = image })
	var lines string
	must(t, b.Create(t.Context(), "a", "agent", func(line string) { lines += line + "\n" }))
	id := b.id("a")
	if !strings.HasPrefix(lines, "pulling "+image) || !strings.Contains(lines, " complete\n") {
		t.Errorf("the progress was:\n%s", lines)
	}
	equal(t, b.sh(id, "ls /pulled"), "/pulled")
	unnamed := engine.CLI(t, "inspect", "-f", `{{range .Mounts}}{{if eq .Destination "/data"}}{{.Name}}{{end}}{{end}}`, id)
	must(t, b.Remove(t.Context(), "a"))
	equal(t, engine.CLI(t, "volume", "ls", "-qf", "name="+unnamed), "")
}

func TestMountOfTheEnginesSocket(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(dir+"/docker.sock", nil, 0o600))
	_, err := New(config.Template{Host: "unix://" + dir + "/docker.sock", Mounts: []config.Mount{{Directory: dir, Target: "/m"}}}, "id")
	wantError(t, err, "holds the Docker engine's socket")
}
