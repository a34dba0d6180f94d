// Package ssh starts shells on an SSH host, and never prompts.
//
// It connects with golang.org/x/crypto/ssh. When a setting asks for something
// that this library cannot do, it runs the system's ssh instead.
package ssh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sandgate/sandgate/backends"
	"github.com/sandgate/sandgate/sshopts"
)

// Config names a host and says how to log in to it. What it leaves unset
// comes from ssh_config, if ssh is installed.
type Config struct {
	// Host is [user@]host, where host may be an ssh_config alias.
	Host string
	// Port is the TCP port. Zero leaves it to ssh_config, and then to 22.
	Port int
	// IdentityFile is a private key; a certificate beside it is used too.
	// If empty, ssh-agent is tried and then the usual key files.
	IdentityFile string
	// KnownHostsFile is where host keys are looked up and new ones recorded.
	// If empty, it is the user's own file.
	KnownHostsFile string
	// ConfigFile replaces the user's and the system's ssh_config, as ssh -F does.
	ConfigFile string
	// AllowUnknownHosts turns off the check of host keys. None is recorded.
	AllowUnknownHosts bool
	// Options are given as to ssh -o, and must pass [sshopts.Check].
	Options []string
	// AllowUnsafeOptions lifts the allowlist, and lets ssh_config name a ProxyCommand.
	AllowUnsafeOptions bool
}

// A Backend starts shells on one host. It is safe for concurrent use.
//
// It keeps one connection from each stream to the next. Streams that are open
// at once have a connection each: sshd allows only ten channels, and does not
// close one while its command runs, so only hanging up is sure to end a stream.
type Backend struct {
	config  Config
	options []sshopts.Option // config.Options, with what the other fields imply

	// dialing admits one login at a time, since sshd drops bursts of them.
	dialing chan struct{}

	mu     sync.Mutex
	idle   *connection // guarded by mu; nil while in use
	closed bool        // guarded by mu
}

var _ backends.Backend = (*Backend)(nil)

// reuseTimeout is how long a kept connection gets to start a shell before it
// is taken for dead.
const reuseTimeout = 3 * time.Second

// New checks config. It neither connects nor reads a file.
func New(config Config) (*Backend, error) {
	if err := sshopts.CheckDestination(config.Host); err != nil {
		return nil, err
	}
	if config.Port < 0 || config.Port > 65535 {
		return nil, fmt.Errorf("SSH port %d is not from 1 to 65535", config.Port)
	}
	for _, path := range []string{config.IdentityFile, config.KnownHostsFile} {
		if strings.ContainsAny(path, "\x00\r\n") || strings.Contains(path, "${") {
			return nil, fmt.Errorf("ssh cannot take the path %q: it holds a line break or ${", path)
		}
	}
	texts := slices.Clone(config.Options)
	if at := strings.LastIndexByte(config.Host, '@'); at >= 0 {
		texts = append(texts, "User="+config.Host[:at])
	}
	if config.Port != 0 {
		texts = append(texts, "Port="+strconv.Itoa(config.Port))
	}
	options, err := sshopts.Check(texts, config.AllowUnsafeOptions)
	if err != nil {
		return nil, err
	}
	for _, option := range options {
		if only, ok := fixedOptions[option.Name]; ok && !strings.EqualFold(option.Value, only) {
			return nil, fmt.Errorf("SSH option %s cannot be honoured: the gateway needs a plain shell and no prompt; remove it", option)
		}
	}
	return &Backend{config: config, options: options, dialing: make(chan struct{}, 1)}, nil
}

// Open starts sh through the user's login shell, which need not be a POSIX
// one. Whatever that prints first may come before the output of sh.
func (b *Backend) Open(ctx context.Context, stderr io.Writer) (backends.Stream, error) {
	if stderr == nil {
		stderr = io.Discard
	}
	stream, err := b.open(ctx, stderr)
	if err != nil {
		return nil, fmt.Errorf("SSH host %s: %w", b.config.Host, err)
	}
	return stream, nil
}

func (b *Backend) open(ctx context.Context, stderr io.Writer) (backends.Stream, error) {
	select {
	case b.dialing <- struct{}{}:
		defer func() { <-b.dialing }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	b.mu.Lock()
	kept, closed := b.idle, b.closed
	b.idle = nil
	b.mu.Unlock()
	if closed {
		return nil, errors.New("the backend is closed")
	}
	if kept != nil {
		// Trying again is safe: a shell that was sent nothing has run nothing.
		if stream, err := kept.startShell(ctx, reuseTimeout, stderr, b.putIdle); err == nil {
			return stream, nil
		}
	}

	target, err := b.resolve(ctx, b.config.Host[strings.LastIndexByte(b.config.Host, '@')+1:], b.options, 0)
	if err != nil {
		return nil, err
	}
	conn, err := dial(ctx, target)
	if reason, ok := errors.AsType[needsSystemSSH](err); ok {
		return startSystemSSH(ctx, target, reason, stderr)
	}
	if err != nil {
		return nil, err
	}
	return conn.startShell(ctx, max(target.connectTimeout, defaultConnectTimeout), stderr, b.putIdle)
}

// putIdle keeps a connection whose stream has ended for reuse, or closes it if one is kept already.
func (b *Backend) putIdle(conn *connection) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed || b.idle != nil {
		conn.close()
		return
	}
	b.idle = conn
}

// Close hangs up the kept connection. An open stream goes on until it is closed.
func (b *Backend) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.idle != nil {
		b.idle.close()
	}
	b.idle, b.closed = nil, true
	return nil
}
