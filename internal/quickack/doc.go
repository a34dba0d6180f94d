// Package quickack turns off delayed TCP acknowledgements. During a login, OpenSSH holds
// back each small packet until the last is acknowledged, so every delay slows the login.
package quickack
