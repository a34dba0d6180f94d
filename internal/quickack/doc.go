// Package quickack spares an OpenSSH peer its waits. While it sets up a session,
// client or server, it holds back small packets until its last is acknowledged.
package quickack
