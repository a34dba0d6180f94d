package mask

import "bytes"

// Part returns stream[from:until] masked, and where it got to: beyond until if a secret goes on
// there. It looks at what lies around the part, so a secret is hidden wherever the part begins or ends.
func (m Masker) Part(stream []byte, from, until int) (masked string, reached int) {
	values, longest := m.list(), 0
	for _, value := range values {
		longest = max(longest, len(value)+len(cutMark))
	}
	first := max(0, from-longest)
	masked, reached = hide(values, string(stream[first:min(len(stream), until+longest)]), from-first, until-first)
	return masked, first + reached
}

// Settled returns the length of stream without an end that could be the start of a secret.
func (m Masker) Settled(stream []byte) int {
	settled := len(stream)
	for _, value := range m.list() {
		secret := []byte(value)
		for i := max(0, len(stream)-len(secret)+1); i < settled; i++ {
			if bytes.HasPrefix(secret, stream[i:]) {
				settled = i
			}
		}
	}
	return settled
}

// Remnant returns how many of the first bytes of a stream that has lost its start could be the end of a secret.
func (m Masker) Remnant(stream []byte) (n int) {
	for _, value := range m.list() {
		secret := []byte(value)
		for size := min(len(secret)-1, len(stream)); size > n; size-- {
			if bytes.HasSuffix(secret, stream[:size]) {
				n = size
			}
		}
	}
	return n
}
