//go:build !linux

package cli

// fionread asks how many bytes wait to be read. It is FIONREAD of macOS and the
// BSDs, which x/sys does not name.
const fionread = 0x4004667f
