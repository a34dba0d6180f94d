# Receives the runner and becomes it. The gateway sets sg_mark, sg_name and
# sg_avoid, and wraps all this in braces, so that the shell has read the whole
# script before it says anything. The runner inherits this shell's environment,
# umask and directory, so only subshells change them.

sg_say() { printf '%s %s\n' "$sg_mark" "$*"; }

sg_tool() (
	PATH=$PATH:/usr/bin:/bin
	if command -v "$1" >/dev/null; then exec "$@"; fi
	exec busybox "$@"
)

sg_platform() (
	sg_tool uname -sm 2>/dev/null && exit
	read -r os </proc/sys/kernel/ostype || exit
	read -r cpu </proc/sys/kernel/arch || while read -r line; do
		case $line in
		flags*' lm '*) cpu=x86_64 && break ;;
		'CPU architecture: 8') cpu=aarch64 && break ;;
		esac
	done </proc/cpuinfo
	echo "$os $cpu"
)

sg_resolve() { CDPATH='' cd -P -- "$1" 2>/dev/null && pwd -P; }

# A workspace of / becomes the pattern //*, which excludes nothing.
sg_usable() {
	case $1/ in "${sg_avoid:-/}"/* | *'
'*) return 1 ;; esac
	sg_tool mkdir -m 700 "$1/$sg_name" || return
	sg_dir=$1/$sg_name
	sg_file=$sg_dir/sandgate-runner
	echo 'exit 0' >"$sg_file" && sg_tool chmod 700 "$sg_file" && "$sg_file" && return
	sg_clean
	return 1
}

sg_clean() {
	[ -z "$sg_dir" ] || sg_tool rm -rf "$sg_dir"
	sg_dir=
}

# Each copies $1 bytes. dd is tried first since busybox's head goes byte by byte.
sg_dd() { sg_tool dd bs=64k count="$1" iflag=fullblock,count_bytes status=none; }
sg_head() { sg_tool head -c "$1"; }

sg_dir=
trap sg_clean EXIT
trap 'exit 1' HUP INT PIPE TERM

for sg_program in cat mkdir chmod; do
	(PATH=$PATH:/usr/bin:/bin && { command -v $sg_program || command -v busybox; }) >/dev/null && continue
	sg_say missing $sg_program
	exit 1
done
sg_say platform "$(sg_platform)"

[ -z "$sg_avoid" ] || sg_avoid=$(sg_resolve "$sg_avoid")
for sg_base in "$TMPDIR" /tmp /var/tmp /dev/shm "$HOME" "$XDG_RUNTIME_DIR" /run /dev; do
	[ -n "$sg_base" ] && sg_base=$(sg_resolve "$sg_base") && sg_usable "$sg_base" && break
done
if [ -z "$sg_dir" ]; then
	sg_say nowhere
	exit 1
fi
sg_say directory "$sg_base"

# Every way out of an upload is exit or exec: the shell must never take what is
# left of the runner for commands.
for sg_reader in sg_dd sg_head; do
	[ "$({ echo abc | $sg_reader 2; } 2>/dev/null)" = ab ] || continue
	sg_say reader counted
	read -r sg_size && $sg_reader "$sg_size" >"$sg_file" || exit 1
	sg_say received
	# Both succeed on a stream that was cut short, and this does not.
	read -r sg_size || exit 1
	sg_say starting
	exec "$sg_file" --uploaded
done
sg_say reader cat
sg_tool cat >"$sg_file" && sg_say received && trap - EXIT
exit
