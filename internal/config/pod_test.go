package config

import "testing"

func TestPodUser(t *testing.T) {
	for user, want := range map[string][]int64{"": {1000, 1000}, "7": {7, 7}, "7:0": {7, 0}} {
		uid, gid, err := Template{User: user}.PodUser()
		equal(t, err, nil)
		equal(t, []int64{uid, gid}, want)
	}
}

func TestKeysThatAPodCannotHonour(t *testing.T) {
	dir := isolate(t)
	for text, want := range map[string]string{
		"user: 0":          "cannot be root",
		"user: node":       "ids are numbers",
		"user: 1000:staff": "ids are numbers",
		"network: test-db": "none or cluster",
		"network: host":    "none or cluster",
		"processes: 100":   "podPidsLimit",
		"mounts: [{directory: /srv, target: /m}]":  "PersistentVolumeClaim",
		"mounts: [{volume: Go_Cache, target: /m}]": "not a name in Kubernetes",
	} {
		_, err := Load(write(t, dir, "sandgate.yaml", oneTemplate+"    kubernetes: {}\n    "+text))
		wantError(t, err, want)
	}
}
