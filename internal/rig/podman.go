package rig

import "testing"

// Podman keeps locks and caches outside its root, so it gets empty directories for those too.
const podmanScript = `set -e
for dir in /run /dev/shm /var/lib /var/cache; do mount -t tmpfs tmpfs $dir; done
export PATH="${1%/*}:$PATH" HOME="$2" CONTAINERS_CONF="$2/containers.conf"
mkdir -p "$2/.config/containers"
echo '{"default": [{"type": "insecureAcceptAnything"}]}' >"$2/.config/containers/policy.json"
printf '[[registry]]\nlocation = "127.0.0.1"\ninsecure = true\n' >"$2/.config/containers/registries.conf"
"$1" --root "$2/data" --runroot /run/podman --tmpdir /run/libpod system service --time 0 "unix://$2/docker.sock" &
cat >/dev/null
`

// Podman's own default limits are above those that some machines let even root set.
const podmanConfig = `[containers]
cgroups = "no-conmon"
default_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
runtime = "runc"
`

// NewPodman starts Podman's Docker-compatible service, with no network, for as long as the test lasts.
func NewPodman(t testing.TB) *Docker {
	t.Helper()
	Need(t, Engine, Program("catatonit", "catatonit"))
	d, err := startEngine(Tool(t, "podman"), podmanScript, "containers.conf", podmanConfig)
	check(t, err)
	t.Cleanup(func() { check(t, d.Close()) })
	return d
}
