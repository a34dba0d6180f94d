# Installs the package $1, runs its service and purges it. It must start in
# mount, network and PID namespaces of its own. $2 is an empty directory.
set -eu
[ $$ = 1 ]
export PATH=/usr/sbin:/usr/bin:/sbin:/bin

# What dpkg changes stays in this namespace.
mount -t tmpfs tmpfs "$2"
for dir in /etc /usr /var/lib /var/log /var/cache; do
	mkdir -p "$2/upper$dir" "$2/work$dir"
	mount -t overlay -o "lowerdir=$dir,upperdir=$2/upper$dir,workdir=$2/work$dir" overlay $dir
done
mount -t tmpfs -o mode=755 tmpfs /run
ip link set lo up

dpkg -i --no-triggers "$1" >&2
unit=/usr/lib/systemd/system/sandgate.service
# It exits 0 after most complaints.
systemd-analyze verify $unit 2>&1 | grep sandgate || true
sandgate version
bash -c '_get_comp_words_by_ref() { cur=unl words=(sandgate unl) cword=1; }
	. /usr/share/bash-completion/completions/sandgate
	__start_sandgate 2>/dev/null; echo "completes: ${COMPREPLY[0]%% *}"'

# What systemd does for the unit's settings.
install -d -o sandgate -g sandgate -m 750 /var/lib/sandgate /var/lib/sandgate/workspace
# shellcheck disable=SC2046 # the words of ExecStart
HOME=/var/lib/sandgate unshare --mount sh -ec '
	mount --bind /var/lib/sandgate /var/lib/sandgate
	cd /var/lib/sandgate
	for dir in / /etc /usr /run /var/lib /var/log /var/cache; do mount -o remount,bind,ro $dir; done
	for dir in /home /root; do mount -t tmpfs -o ro,mode=0 tmpfs $dir; done
	for dir in /tmp /var/tmp; do mount -t tmpfs tmpfs $dir; done
	exec setpriv --reuid sandgate --regid sandgate --init-groups --no-new-privs --bounding-set -all "$@"
' sh $(sed -n 's/^ExecStart=//p' $unit) >/dev/null &
service=$!
until [ -e /var/lib/sandgate/state/address.json ]; do
	kill -0 $service
	sleep 0.1
done
inside() { sandgate exec --config /etc/sandgate/sandgate.yaml local "$@"; }

printf namespaces:
for kind in mnt net pid user; do
	theirs=$(inside -- readlink /proc/self/ns/$kind)
	[ "$theirs" = "$(readlink /proc/$service/ns/$kind)" ] || printf ' %s' $kind
done
echo
kill -HUP $service
inside -c 'echo written >made'
echo "workspace: $(cat /var/lib/sandgate/workspace/made)"
kill $service
wait $service

dpkg --purge --no-triggers sandgate >&2
[ ! -e /etc/sandgate ]
echo "kept: $(ls /var/lib/sandgate/workspace)"
