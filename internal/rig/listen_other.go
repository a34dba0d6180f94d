//go:build !linux

package rig

import (
	"errors"
	"net"
)

func (*Docker) listen() (net.Listener, error) { return nil, errors.ErrUnsupported }
