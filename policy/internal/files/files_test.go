package files_test

import (
	"testing"

	"github.com/sandgate/sandgate/policy/internal/policytest"
)

func TestGuardrails(t *testing.T) {
	policytest.Expect(t, "merge-locked", `
		forbid_destructive_remove rm --rec /etc/
		forbid_destructive_remove rm -rf "$HOME"/*
		forbid_destructive_remove rm .. -R
		forbid_chmod_777 chmod 0777 a
		forbid_chmod_777 chmod u=rwx,go+rwx a
		forbid_secret_write mv a/.env b/
		forbid_secret_write cp -t config .env
		forbid_secret_write sed -i.bak -e s/a/b/ .env
		forbid_secret_write touch "$DIR/key.pem"
		forbid_device_write cat image > /dev/nvme0n1
		allow rm -rf "$DIR" ./*
		allow chmod a+rwx,o-w a
		allow cp .env .env.example
		allow sed s/a/b/ .env
		allow touch -r .env stamp
		allow mkfs.ext4 disk.img
	`)
}
