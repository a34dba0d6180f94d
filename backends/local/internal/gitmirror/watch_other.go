//go:build !linux

package gitmirror

// Only Linux isolates a local sandbox. Elsewhere a watcher always reports a change.
type watcher struct{}

func newWatcher() *watcher            { return &watcher{} }
func (*watcher) add(string) int       { return 0 }
func (*watcher) addEntry(_, _ string) {}
func (*watcher) take() bool           { return true }
func (*watcher) close()               {}
