package config

import (
	"regexp"
	"strings"
)

// Docker reaches a running container.
type Docker struct {
	// Container is the name or id of a running container. It is required.
	Container string `mapstructure:"container"`
	// User is `USER[:GROUP]`, by name or number. The default is the container's.
	User string `mapstructure:"user" config:"number"`
	// Host is the engine: `unix:///PATH` or `tcp://HOST:PORT`. The default is as `docker` chooses.
	Host string `mapstructure:"host"`
}

var containerPattern = regexp.MustCompile(`^/?[A-Za-z0-9][A-Za-z0-9_.-]*$`)

func (d *Docker) check(at keyPath) {
	if d.Container == "" {
		at.key("container").errorf("is required: give the name or id of a running container")
	} else if !containerPattern.MatchString(d.Container) {
		at.key("container").errorf("%q is not the name or id of a container: see docker ps", d.Container)
	}
	d.checkUserAndHost(at)
}

func (d *Docker) checkUserAndHost(at keyPath) {
	if strings.ContainsAny(d.User, " \t\r\n") {
		at.key("user").errorf("%q is not USER or USER:GROUP", d.User)
	}
	if d.Host != "" && !strings.Contains(d.Host, "://") {
		at.key("host").errorf("%q has no scheme: write unix:///PATH or tcp://HOST:PORT", d.Host)
	}
}
