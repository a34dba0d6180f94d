package e2e

import "testing"

// BenchmarkCallWithCheckpoints compares a call that discards nothing in a sandbox that has automatic checkpoints with one that has none.
func BenchmarkCallWithCheckpoints(b *testing.B) {
	with, without := start(b, onLocal(b), autoCheckpoints), start(b, onLocal(b))
	const script = "ls; git --version"
	sideBySide(b, func() { with.sh(b, script) }, func() { without.sh(b, script) })
}
