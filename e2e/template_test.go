package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sandgate/sandgate/internal/rig"
)

// serveTemplate starts a gateway whose one template, small, the agent may use.
func serveTemplate(t testing.TB, image string, keys ...string) *gateway {
	t.Helper()
	return serve(t, setup{agent: []string{"templates: [small]"}, settings: []string{fmt.Sprintf(
		"templates:\n  - name: small\n    image: %q\n    host: %q\n    %s", image, engine(t).Host, strings.Join(keys, "\n    "))}})
}

// createSmall makes a sandbox of serveTemplate's template, which lasts as long as the engine.
func (g *gateway) createSmall(t testing.TB, name string) *sandbox {
	t.Helper()
	g.request(t, "agent", "POST", "/v1/sandboxes", input{"name": name, "template": "small"}.reader(t)).ok(t)
	return &sandbox{name: name, dir: "/workspace", gateway: g}
}

func TestTemplateIsHardened(t *testing.T) {
	t.Parallel()
	d := engine(t)
	for _, user := range []string{"0", "1000"} {
		name := "hardened-" + user
		s := serveTemplate(t, d.Import(t, rig.Busybox), "user: "+user, "memory: 128m", "cpus: 0.5", "processes: 100", "spawn_check: off").createSmall(t, name)
		equal(t, "the user", s.sh(t, "touch mine && stat -c %u mine"), user+"\n")
		contains(t, "the status", s.sh(t, "cat /proc/self/status"), "CapEff:\t0000000000000000", "CapBnd:\t0000000000000000", "NoNewPrivs:\t1")
		contains(t, "the first process", s.sh(t, "cat /proc/1/comm"), "init")
		equal(t, "the interfaces that are up", s.sh(t, "ip -o link show | grep ,UP | cut -d: -f2"), " lo\n")
		equal(t, "the limits", s.sh(t, `cd /sys/fs/cgroup
			echo $(cat memory.max pids.max cpu.max memory/memory.limit_in_bytes pids/pids.max cpu/cpu.cfs_quota_us cpu/cpu.cfs_period_us 2>/dev/null)`),
			"134217728 100 50000 100000\n")
	}
}

func TestTemplateOnPodman(t *testing.T) {
	t.Parallel()
	podman := rig.NewPodman(t)
	g := serve(t, setup{agent: []string{"templates: [small]"}, settings: []string{fmt.Sprintf(
		"templates: [{name: small, image: %q, host: %q, user: 1000, size_limit: 1m}]", podman.Import(t, rig.Busybox), podman.Host)}})
	s := g.createSmall(t, "kept")
	contains(t, "the status", s.sh(t, "echo work >mine && cat /proc/self/status"), "Uid:\t1000", "CapBnd:\t0000000000000000", "NoNewPrivs:\t1")
	podman.CLI(t, "stop", podman.CLI(t, "ps", "-q"))
	g.stop(t, syscall.SIGTERM)
	g.launch(t)
	equal(t, "the file after a stop", s.sh(t, "cat mine"), "work\n")
	g.request(t, "agent", "DELETE", "/v1/sandboxes/kept", nil).ok(t)
	equal(t, "what is left", podman.CLI(t, "ps", "-aq")+podman.CLI(t, "volume", "ls", "-q"), "")
}

func TestTemplateMounts(t *testing.T) {
	t.Parallel()
	d, skills := engine(t), rig.Dir(t)
	noError(t, os.Chmod(skills, 0o777))
	writeFile(t, skills+"/skill", "read me")
	cache := d.CLI(t, "volume", "create")
	g := serveTemplate(t, d.Import(t, rig.Busybox), fmt.Sprintf(
		"mounts: [{directory: %q, target: /workspace/skills}, {volume: %[2]q, target: /cache, writable: true}, {volume: %[2]q, target: /view}]", skills, cache))
	a, b := g.createSmall(t, "a"), g.createSmall(t, "b")
	equal(t, "the skill", a.sh(t, "echo shared >/cache/entry && touch private && cat skills/skill"), "read me")
	equal(t, "what the other sees", b.sh(t, "cat /cache/entry /view/entry && ls"), "shared\nshared\nskills\n")
	for _, dir := range []string{"skills", "/view"} {
		contains(t, "the error", b.bash(t, "touch "+dir+"/new").Error, "Read-only file system")
	}
}

func TestTemplateNetwork(t *testing.T) {
	t.Parallel()
	d := engine(t)
	image, network := d.Import(t, rig.Busybox), "template-network"
	d.CLI(t, "network", "create", "--internal", network)
	t.Cleanup(func() {
		members := strings.Fields(d.CLI(t, "ps", "-aqf", "network="+network))
		d.CLI(t, append([]string{"rm", "-f"}, members...)...)
		d.CLI(t, "network", "rm", network)
	})
	db := d.CLI(t, "run", "-d", "--network", network, image, "sh", "-c", "echo rows >/tmp/table && exec httpd -f -p 8080 -h /tmp")
	address := d.CLI(t, "inspect", "-f", "{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}", db)
	query := "wget -qO- http://" + address + ":8080/table | grep rows"

	serveTemplate(t, image, "network: "+network).createSmall(t, "joined").await(t, query)
	contains(t, "the error with no network", serveTemplate(t, image).createSmall(t, "alone").bash(t, query).Error, "unreachable")
}

func TestTemplatePullsItsImage(t *testing.T) {
	t.Parallel()
	image := engine(t).Publish(t)
	g := serveTemplate(t, image)
	out := finish(t, sandgate(t, "sandbox", "create", "fresh", "--template", "small", "--config", g.config))
	equal(t, "the exit code", out.code, 0)
	contains(t, "the progress", out.stderr, "pulling "+image, "Pull complete")
	equal(t, "the image's file", g.cli(t, "exec", "--client", "operator", "fresh", "--", "ls", "/pulled"), "/pulled\n")

	g = serveTemplate(t, image+":absent")
	g.request(t, "agent", "POST", "/v1/sandboxes", input{"name": "unpulled", "template": "small"}.reader(t)).
		refused(t, http.StatusBadGateway, "pull "+image+":absent")
	equal(t, "the volumes left", engine(t).CLI(t, "volume", "ls", "-qf", "label=sandgate.sandbox=unpulled"), "")
}

func TestTemplateSizeLimit(t *testing.T) {
	t.Parallel()
	g := serveTemplate(t, engine(t).Import(t, rig.Busybox), "size_limit: 1m")
	s := g.createSmall(t, "full")
	if r := s.bash(t, "dd if=/dev/zero of=big bs=1M count=2"); r.ExitCode != 0 {
		contains(t, "the error of an engine with quotas", r.Error, "No space left")
		return
	}
	// A gateway measures as it starts, and then only once a minute.
	g.stop(t, syscall.SIGTERM)
	g.launch(t)
	const warning = "over its size limit (2MiB of 1MiB"
	eventually(t, "the agent is warned", func() bool { return strings.Contains(s.bash(t, "true").ok(t).Error, warning) })
	s.sh(t, "rm big")
	eventually(t, "the warning ends", func() bool { return s.bash(t, "true").ok(t).Error == "" })
}

// BenchmarkCreate compares the time from a create to a command's output with
// that of docker run -d and one docker exec. The two take turns.
func BenchmarkCreate(b *testing.B) {
	for _, user := range []string{"0", "1000"} {
		b.Run("user="+user, func(b *testing.B) {
			d := engine(b)
			image := d.Import(b, rig.Tools)
			g := serveTemplate(b, image, "user: "+user)
			var through, without []time.Duration
			turn := func() {
				through = append(through, timed(func() { equal(b, "the output", g.createSmall(b, "timed").sh(b, "echo ok"), "ok\n") }))
				g.request(b, "agent", "DELETE", "/v1/sandboxes/timed", nil).ok(b)
				var id string
				without = append(without, timed(func() {
					id = d.CLI(b, "run", "-d", "--network", "none", "--user", user, image, "sleep", "86400")
					equal(b, "the output", d.CLI(b, "exec", id, "sh", "-c", "echo ok"), "ok")
				}))
				d.CLI(b, "rm", "-f", id)
			}
			turn()
			through, without = nil, nil
			for b.Loop() {
				for range 15 {
					turn()
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(medianMillis(through), "gateway-ms")
			b.ReportMetric(medianMillis(without), "direct-ms")
			b.ReportMetric(medianMillis(through)/medianMillis(without), "times-as-long")
		})
	}
}
