package config

import (
	"path/filepath"
	"testing"
	"time"
)

const oneTemplate = "state_dir: ./private/state\ntemplates:\n  - name: go\n    image: golang:1.26\n"

func TestTemplateDefaults(t *testing.T) {
	got := mustLoad(t, isolate(t), oneTemplate).Templates[0]
	equal(t, got, Template{
		Name: "go", Image: "golang:1.26", WorkingDir: "/workspace", Network: NoNetwork,
		Memory: "4g", CPUs: 2, Processes: 2048, StopAfter: 15 * time.Minute, RemoveAfter: 14 * 24 * time.Hour,
		Common: Common{Lock: Locked, SpawnCheck: SpawnCheckAuto, Checkpoints: defaultCheckpoints, Policy: defaultPolicy()},
	})
}

func TestTemplateKeys(t *testing.T) {
	dir := isolate(t)
	got := mustLoad(t, dir, oneTemplate+`    user: 1000
    working_dir: /mnt/work/
    cpus: 0.5
    memory: 1.5GiB
    size_limit: 2097152
    lock: unlocked
    env: [A=b]
    policy: {locked: [read-only]}
    mounts: [{directory: ./skills, target: /skills/}]
`).Templates[0]
	equal(t, []int64{got.Memory.Bytes(), got.SizeLimit.Bytes()}, []int64{3 << 29, 2 << 20})
	equal(t, got.CPUs, 0.5)
	equal(t, got.Mounts, []Mount{{Directory: filepath.Join(dir, "skills"), Target: "/skills"}})
	rules := defaultPolicy()
	rules.Locked = []string{"read-only"}
	equal(t, got.Sandbox("task", "id"), Sandbox{Name: "task", WorkingDir: "/mnt/work", Docker: &Docker{Container: "id", User: "1000"},
		Common: Common{Lock: Unlocked, Env: []string{"A=b"}, SpawnCheck: SpawnCheckAuto, Checkpoints: defaultCheckpoints, Policy: rules}})
}

func TestTemplateMistakes(t *testing.T) {
	dir := isolate(t)
	for text, want := range map[string]string{
		"  - {name: Go, image: x}":                               `duplicate "go"`,
		"  - {name: b}":                                          "templates[1].image: is required",
		"  - {name: b, image: Go Lang}":                          "is not an image's name",
		"    working_dir: /":                                     "cannot be /",
		"    working_dir: work":                                  "must be absolute",
		"    network: host":                                      "another's network",
		"    network: container:db":                              "another's network",
		"    host: /run/docker.sock":                             "has no scheme",
		"    memory: 512":                                        "at least 32m",
		"    shm_size: 512":                                      "is not a size",
		"    size_limit: lots":                                   "is not a size",
		"    cpus: 0":                                            "from 0.01",
		"    cpus: .nan":                                         "from 0.01",
		"    cpus: two":                                          "must be a number",
		"    processes: 4":                                       "at least 32",
		"    stop_after: 0s":                                     "must be above 0",
		"    env: [A]":                                           "NAME=VALUE",
		"    policy: {disable_rules: [nope]}":                    `rule "nope"`,
		"    mounts: [{target: /m}]":                             "one of directory and volume",
		"    mounts: [{volume: /etc, target: /m}]":               "not a volume's name",
		"    mounts: [{volume: vv}]":                             "target: is required",
		"    mounts: [{volume: vv, target: /workspace}]":         "would hold the workspace",
		"    mounts: [{directory: ., target: /m}]":               "the configuration",
		"    mounts: [{directory: private, target: /m}]":         "would show sandboxes",
		"    mounts: [{directory: private/state/a, target: /m}]": "would show sandboxes",
		"forges: [{url: 'https://github.com', token_env: T, repositories: [a/b], templates: [og]}]": `no template is named "og"`,
	} {
		_, err := Load(write(t, dir, "sandgate.yaml", oneTemplate+text))
		wantError(t, err, want)
	}
}
