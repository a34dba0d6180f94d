debian=$SITE/deb.debian.org/debian
mkdir -p package/DEBIAN "$debian"
printf 'Package: greeting\nVersion: 1\nArchitecture: all\nMaintainer: test\nDescription: test\n' >package/DEBIAN/control
echo 'hello from apt' >package/greeting
dpkg-deb --build package "$debian/greeting.deb"
printf '%s\nFilename: greeting.deb\nSize: %s\nSHA256: %.64s\n' "$(cat package/DEBIAN/control)" \
	"$(wc -c <"$debian/greeting.deb")" "$(sha256sum <"$debian/greeting.deb")" >"$debian/Packages"

# Apt gets a root directory of its own, since the sandbox's is read-only.
mkdir -p root/etc/apt/apt.conf.d root/var/lib/apt/lists root/var/cache/apt root/var/lib/dpkg
touch root/var/lib/dpkg/status
echo "Dir \"$PWD/root\"; APT::Sandbox::User \"$(id -un)\"; Acquire::https::CAInfo \"$CA\";" >apt.conf
export APT_CONFIG=$PWD/apt.conf
ln -s deb.debian.org "$SITE/eu.archive.ubuntu.com"
for archive in http://deb.debian.org https://eu.archive.ubuntu.com; do
	echo "deb [trusted=yes] $archive/debian ./" >root/etc/apt/sources.list
	apt-get update
	apt-get download greeting
	dpkg-deb --extract greeting_1_all.deb installed
	rm greeting_1_all.deb
done
cat installed/greeting
