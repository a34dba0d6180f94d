//go:build !linux

package local

func canIsolate() bool { return false }
