package config

import (
	"fmt"
	"strconv"
	"strings"
)

// ClusterNetwork is the value of Template.Network that leaves a Pod the cluster's network.
const ClusterNetwork = "cluster"

// defaultPodID is a Pod's user, and its group, unless the template names others.
const defaultPodID = 1000

// PodUser returns the ids that the template's Pods run as. Kubernetes takes no names,
// and its restricted Pod Security level forbids root.
func (t Template) PodUser() (uid, gid int64, err error) {
	if t.User == "" {
		return defaultPodID, defaultPodID, nil
	}
	user, group, hasGroup := strings.Cut(t.User, ":")
	if !hasGroup {
		group = user
	}
	u, badUser := strconv.ParseUint(user, 10, 31)
	g, badGroup := strconv.ParseUint(group, 10, 31)
	if badUser != nil || badGroup != nil || u == 0 {
		return 0, 0, fmt.Errorf("%q will not do on Kubernetes, where a sandbox cannot be root and ids are numbers: write UID[:GID], such as 1000:1000", t.User)
	}
	return int64(u), int64(g), nil
}

// checkForPod refuses the keys of a template that a Pod cannot honour.
func (t *Template) checkForPod(at keyPath) {
	if _, _, err := t.PodUser(); err != nil {
		at.key("user").errorf("%v", err)
	}
	if t.Network != "" && t.Network != NoNetwork && t.Network != ClusterNetwork {
		at.key("network").errorf("must be %s or %s on Kubernetes, which has no named networks", NoNetwork, ClusterNetwork)
	}
	if at.key("processes").isSet() {
		at.key("processes").errorf("cannot be set for a Pod: the nodes' podPidsLimit applies")
	}
	for i, m := range t.Mounts {
		at := at.key("mounts").item(i)
		if m.Directory != "" {
			at.key("directory").errorf("cannot be mounted in a Pod, which may not see its node's files: name a PersistentVolumeClaim under volume")
		}
		checkObjectName(at.key("volume"), m.Volume)
	}
}
