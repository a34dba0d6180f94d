package state

import (
	"bytes"
	"os"
	"testing"
)

func TestKeysAreMadeOnce(t *testing.T) {
	path := t.TempDir()
	d := open(t, path)
	host, err := d.HostKey()
	check(t, err)
	client, err := d.ClientKey("agent")
	check(t, err)
	wantMode(t, host.Path, 0o600)
	wantMode(t, client.Path, 0o600)
	check(t, d.Close())

	d = open(t, path)
	again, err := d.HostKey()
	check(t, err)
	if kept := again.PublicKey().Marshal(); !bytes.Equal(kept, host.PublicKey().Marshal()) || bytes.Equal(kept, client.PublicKey().Marshal()) {
		t.Error("the host key changed, or is a client's too")
	}
	check(t, os.WriteFile(host.Path, nil, 0o600))
	_, err = d.HostKey()
	wantError(t, err, host.Path+" is damaged")
	_, err = d.ClientKey("../ssh_host_key")
	wantError(t, err, "not a valid client name")
}
