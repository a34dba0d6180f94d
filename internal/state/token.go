package state

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/sandgate/sandgate/internal/valid"
)

const (
	// tokenPrefix carries the format version, so that the file can hold the
	// bare token for $(cat FILE).
	tokenPrefix = "sg1_"
	// tokenChars is the least that rand.Text returns: 128 bits.
	tokenChars = 26
)

// Token returns client's generated token, and makes it on the first call. A
// damaged token is an error: replacing it would silently shut a client out.
func (d *Dir) Token(client string) (string, error) {
	d.generating.Lock()
	defer d.generating.Unlock()
	token, err := ReadToken(d.path, client)
	if !errors.Is(err, fs.ErrNotExist) {
		return token, err
	}
	token = tokenPrefix + rand.Text()
	if err := d.write(filepath.Join("tokens", client), []byte(token+"\n")); err != nil {
		return "", fmt.Errorf("save the token of client %q: %w", client, err)
	}
	return token, nil
}

// ReadToken returns the token that a gateway generated for client in dir. It
// takes no lock. The error wraps fs.ErrNotExist when there is none.
func ReadToken(dir, client string) (string, error) {
	if err := checkName("client", client); err != nil {
		return "", err
	}
	path := filepath.Join(dir, "tokens", client)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("client %q has no generated token (%w): check the name, start sandgate serve, or set SANDGATE_TOKEN", client, err)
	}
	if err != nil {
		return "", fmt.Errorf("read the token of client %q: %w", client, err)
	}
	token := strings.TrimSpace(string(data))
	secret, ok := strings.CutPrefix(token, tokenPrefix)
	if !ok || len(secret) < tokenChars || !valid.Token(secret) {
		return "", fmt.Errorf("%s is damaged or from a newer sandgate: delete it and restart sandgate serve for a new token", path)
	}
	return token, nil
}
