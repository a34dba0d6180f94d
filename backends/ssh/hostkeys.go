package ssh

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
	xknownhosts "golang.org/x/crypto/ssh/knownhosts"
)

// hostKeyCheck returns the check for one connection, and the algorithms to
// offer. The files are read each time, so a mended one needs no restart.
func (r *route) hostKeyCheck() (ssh.HostKeyCallback, []string, error) {
	if !r.checkHostKey {
		return ssh.InsecureIgnoreHostKey(), r.hostKeyAlgorithms, nil
	}
	files := slices.DeleteFunc(append([]string{r.knownHostsFile}, r.moreKnownHosts...), func(path string) bool {
		_, err := os.Stat(path)
		return errors.Is(err, fs.ErrNotExist)
	})
	db, originals, err := readKnownHosts(r.address, files)
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return nil, nil, fmt.Errorf("cannot read the known hosts: %w", err)
	}
	if err != nil {
		// OpenSSH skips a line that it does not understand; the library gives up.
		return nil, nil, needsSystemSSH(fmt.Sprintf("a line of known_hosts (%v)", err))
	}

	// A host presents only one of its keys. Prefer a type that is in known_hosts, or the key would seem
	// to have changed. Ask for a certificate only if its authority is known.
	certified := slices.ContainsFunc(db.HostKeys(r.address), func(key knownhosts.PublicKey) bool { return key.Cert })
	var certificates, plain []string
	for _, algorithm := range r.hostKeyAlgorithms {
		if !strings.Contains(algorithm, "-cert-") {
			plain = append(plain, algorithm)
		} else if certified {
			certificates = append(certificates, algorithm)
		}
	}
	algorithms := append(certificates, moveToFront(db.HostKeyAlgorithms(r.address), plain)...)
	if len(algorithms) == 0 {
		return nil, nil, needsSystemSSH("a host certificate with no known authority")
	}

	var recorded ssh.PublicKey // db is not reloaded, so compare later key exchanges with this
	return func(address string, _ net.Addr, key ssh.PublicKey) error {
		// The name alone counts, as with CheckHostIP=no.
		err := db.HostKeyCallback()(address, &net.TCPAddr{}, key)
		if mismatch, ok := errors.AsType[*xknownhosts.KeyError](err); ok && len(mismatch.Want) > 0 {
			known := mismatch.Want[0]
			return fmt.Errorf("the host key has changed: %s is not the key at %s:%d; if you expected that, run `ssh-keygen -R '%s' -f '%[2]s'`",
				ssh.FingerprintSHA256(key), originals[known.Filename], known.Line, knownhosts.Normalize(address))
		}
		switch {
		case err == nil:
			return nil
		case !knownhosts.IsHostUnknown(err):
			return fmt.Errorf("the host key %s is refused: %w", ssh.FingerprintSHA256(key), err)
		case recorded != nil && !bytes.Equal(recorded.Marshal(), key.Marshal()):
			return errors.New("the host key has changed in mid-connection")
		}
		recorded = key
		if err := r.recordHostKey(key); err != nil {
			return fmt.Errorf("cannot record the new host key: set known_hosts_file to a writable file: %w", err)
		}
		return nil
	}, algorithms, nil
}

func (r *route) recordHostKey(key ssh.PublicKey) error {
	if err := os.MkdirAll(filepath.Dir(r.knownHostsFile), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(r.knownHostsFile, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	name := knownhosts.Normalize(r.address)
	if r.hashHosts {
		name = xknownhosts.HashHostname(name)
	}
	line := name + " " + string(ssh.MarshalAuthorizedKey(key))
	if _, err := file.Seek(-1, io.SeekEnd); err == nil {
		var last [1]byte
		if n, _ := file.Read(last[:]); n == 1 && last[0] != '\n' {
			line = "\n" + line
		}
	}
	_, err = file.WriteString(line)
	return errors.Join(err, file.Close())
}
