#!/usr/bin/env bash
# Builds the image that replaces ZooKeeper's official one and Bitnami's.
#
#   deploy/image/build.sh [name]
#
# It pulls nothing: the shell and the tools are those of this Debian machine.
# BUILDER is buildah by default, and may be docker or podman.
set -euo pipefail
cd "$(dirname "$0")/../.."

name=${1:-zabra-zookeeper}
packages=(busybox-static bash netcat-openbsd curl openssl ca-certificates)
for package in "${packages[@]}"; do
	if ! dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed'; then
		echo "the image needs Debian's $package: apt install ${packages[*]}" >&2
		exit 1
	fi
done

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
umask 022
root=$stage/root

# Probes use bash, curl, openssl, and flags of nc that busybox lacks.
add_tools() {
	local tools=(/bin/bash /bin/nc.openbsd /usr/bin/curl /usr/bin/openssl) libraries library applet
	mkdir -p "$root"/{usr/bin,etc/ssl/certs}
	ln -s usr/bin "$root/bin"
	cp /bin/busybox "${tools[@]}" "$root/usr/bin"
	ln -s nc.openbsd "$root/usr/bin/nc"
	for applet in $(busybox --list); do
		[[ -e $root/usr/bin/$applet ]] || ln -s busybox "$root/usr/bin/$applet"
	done
	mapfile -t libraries < <(ldd "${tools[@]}" | grep -o '/[^ ]* (' | tr -d ' (' | sort -u)
	for library in "${libraries[@]}"; do
		install -D "$library" "$root$library"
	done
	mapfile -t -O "${#packages[@]}" packages < <(dpkg-query -S "${libraries[@]/#/*}" | grep -v ^diversion | cut -d: -f1 | sort -u)
	# Their licences, and the list by which scanners know their versions.
	for package in "${packages[@]}"; do
		install -D -m 644 "/usr/share/doc/$package/copyright" "$root/usr/share/doc/$package/copyright"
	done
	mkdir -p "$root/var/lib/dpkg"
	dpkg-query -s "${packages[@]}" >"$root/var/lib/dpkg/status"
	cp -L /etc/os-release "$root/etc"
	# Not the machine's bundle, which may trust its owner's authorities.
	cat /usr/share/ca-certificates/mozilla/*.crt >"$root/etc/ssl/certs/ca-certificates.crt"
}

add_zabra() {
	local home=$root/usr/share/zabra
	export CGO_ENABLED=0
	go build -trimpath -ldflags "-s -w${VERSION:+ -X $(go list -m)/internal/buildinfo.version=$VERSION}" -o "$home/" \
		./cmd/server ./cmd/zabractl ./deploy/image/entrypoint
	mv "$home/server" "$home/zabra"
	ln -s ../share/zabra/{zabra,zabractl} "$root/usr/bin"
	cp -R deploy/bin LICENSE "$home"
	cat deploy/image/zkEnv.sh deploy/bin/zkEnv.sh >"$home/bin/zkEnv.sh"
	ln -s /conf "$home/conf"
}

# script writes one that passes its arguments to the entrypoint, after these.
script() {
	printf '#!/bin/sh\nexec /usr/share/zabra/entrypoint %s\n' "$2" | install -D /dev/stdin "$root/$1"
}

add_official_layout() {
	printf '%s\n' root:x:0:0::/:/bin/bash zookeeper:x:1000:1000::/:/bin/sh >"$root/etc/passwd"
	printf '%s\n' root:x:0: zookeeper:x:1000: >"$root/etc/group"
	install -d -m 1777 "$root/tmp"
	mkdir -p "$stage"/owned/{conf,data,datalog,logs}
	script docker-entrypoint.sh 'any "$@"'
	for release in 3.5.{5..10} 3.6.{0..4} 3.7.{0..2} 3.8.{0..6} 3.9.{0..7}; do
		ln -s usr/share/zabra "$root/apache-zookeeper-$release-bin"
	done
}

add_bitnami_layout() {
	local scripts=opt/bitnami/scripts/zookeeper
	install -d -m 775 "$root"/bitnami/zookeeper{,/data} "$root"/opt/bitnami/zookeeper/{conf,logs}
	ln -s /usr/share/zabra/bin "$root/opt/bitnami/zookeeper/bin"
	script $scripts/entrypoint.sh 'bitnami "$@"'
	script $scripts/run.sh 'bitnami zkServer.sh start-foreground "$@"'
	script $scripts/setup.sh setup
	script $scripts/healthcheck.sh healthcheck
	ln -s $scripts/{entrypoint,run}.sh "$root"
}

add_tools
add_zabra
add_official_layout
add_bitnami_layout
"${BUILDER:-buildah}" build -t "$name" -f deploy/image/Containerfile "$stage"
