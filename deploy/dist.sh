#!/usr/bin/env bash
# Builds release archives, and Debian packages where dpkg-deb is installed.
#
#   deploy/dist.sh [os/arch ...]
#
# VERSION names the release, and DIST the output directory.
set -euo pipefail
cd "$(dirname "$0")/.."

version=${VERSION:-$(sed -n 's/^\tversion = "\(.*\)"$/\1/p' internal/buildinfo/buildinfo.go)}
dist=${DIST:-dist}
(($#)) || set -- linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
umask 022

compile() {
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath -o "$2" \
		-ldflags "-s -w -X $(go list -m)/internal/buildinfo.version=$version" "./cmd/$1"
}

archive() {
	local top=$stage/$name
	compile server "$top/zabra"
	compile zabractl "$top/zabractl"
	cp -R LICENSE README.md BENCHMARKS.md docs deploy/bin "$top"
	cp internal/admin/console/third_party/uPlot.LICENSE deploy/debian/zoo.cfg "$top"
	tar -C "$top" -czf "$dist/$name.tar.gz" --owner=0 --group=0 $(ls "$top")
	echo "$dist/$name.tar.gz"
}

debian_package() {
	local top=$stage/$name root=$stage/$name.deb
	install -D -t "$root/usr/bin" "$top/zabra" "$top/zabractl"
	# Off the PATH, and apart from Debian's own in /usr/share/zookeeper.
	mkdir -p "$root/usr/share/zabra"
	cp -R deploy/bin "$root/usr/share/zabra"
	ln -s ../../bin/zabra "$root/usr/share/zabra/zabra"
	ln -s /etc/zabra "$root/usr/share/zabra/conf"
	ln -s /var/log/zabra "$root/usr/share/zabra/logs"
	install -D -m 644 -t "$root/etc/zabra" deploy/debian/zoo.cfg
	install -D -m 644 -t "$root/lib/systemd/system" deploy/debian/zabra.service
	install -D -m 644 -t "$root/usr/share/doc/zabra" docs/* "$top/uPlot.LICENSE"
	install -m 644 LICENSE "$root/usr/share/doc/zabra/copyright"
	install -D -t "$root/DEBIAN" deploy/debian/{postinst,prerm,postrm}
	echo /etc/zabra/zoo.cfg >"$root/DEBIAN/conffiles"
	sed "s/@VERSION@/$version/; s/@ARCH@/$arch/; s/@SIZE@/$(du -sk "$root" | cut -f1)/" deploy/debian/control >"$root/DEBIAN/control"
	dpkg-deb --root-owner-group -Zgzip --build "$root" "$dist/zabra_${version}_$arch.deb" >/dev/null
	echo "$dist/zabra_${version}_$arch.deb"
}

mkdir -p "$dist"
for target; do
	os=${target%/*} arch=${target#*/}
	name=zabra_${version}_${os}_$arch
	archive
	if [[ $os != linux ]]; then
		continue
	elif command -v dpkg-deb >/dev/null; then
		debian_package
	else
		echo "no Debian package for $arch: dpkg-deb is not installed" >&2
	fi
done
