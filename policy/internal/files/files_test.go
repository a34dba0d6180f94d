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
		forbid_destructive_remove cd / && rm -rf *
		forbid_destructive_remove rm -rf /u*
		forbid_destructive_remove rm -rf ~/.[!.]*
		forbid_destructive_remove find ~ -type f -delete
		forbid_destructive_remove find / -mindepth 1 -exec rm -rf {} +
		forbid_destructive_remove rsync -a --delete empty/ /usr/
		forbid_destructive_remove mv /etc /tmp/etc
		forbid_chmod_777 chmod u=rwx,go=u a
		forbid_chmod_777 mkdir -pm777 a
		forbid_chmod_777 install -d --mode=a=rwx a
		forbid_device_write cp image /dev/sdb
		forbid_device_write wipefs -a /dev/sdb
		forbid_secret_write cp keys/id_rsa ~/.ssh
		forbid_secret_write scp h.example:app/.env .
		forbid_secret_write perl -pi -e s/a/b/ .env.local
		forbid_secret_write openssl genrsa -out server.key
		forbid_secret_write ssh-keygen -t rsa
		forbid_secret_write vim .env
		allow rm -rf /tmp/x build "$dir"/* ~/.cache/pip /var/lib/apt/lists/* /tmp/*.log
		allow find / -name '*.pyc' -delete
		allow find . -delete
		forbid_destructive_remove rm -rf ~root
		forbid_destructive_remove rm -rf ~ci-user/*
		forbid_destructive_remove find / | xargs rm
		forbid_destructive_remove find ~ -type f -print0 | xargs -0 rm -f
		forbid_destructive_remove rm -f $(find /etc)
		allow rm -rf ~root/.cache '~root' ~+/build
		allow find . | xargs rm; find / -name '*.pyc' | xargs rm; find ~ | grep x | xargs rm; find /etc | xargs ls
		allow chmod 1777 shared; mkdir -m a=rwx,+t shared
		forbid_chmod_777 chmod 2777 a
		forbid_chmod_777 chmod a+rwxt,-t a
		allow d=$(mktemp -d); openssl genrsa -out $d/key.pem; echo A=1 > "$d/.env"; chmod 777 $d
		forbid_chmod_777 chmod 777 "$TMPDIR/a" b
		forbid_secret_write touch /tmp/key.pem
		forbid_secret_write touch "$TMPDIR/../key.pem"
		forbid_secret_write cp "$TMPDIR/key.pem" .
		allow rsync -a --delete src ~/
		allow cp .env.example /tmp/a
		allow python -m venv .env && cp -r lib .env/
		allow ssh-keygen -y -f ~/.ssh/id_rsa > id_rsa.pub
		allow fdisk -l /dev/sda; wipefs /dev/sda; dd if=/dev/sda of=/dev/null
	`)
}
