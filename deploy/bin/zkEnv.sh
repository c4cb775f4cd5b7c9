# shellcheck shell=bash disable=SC1090,SC2034
# What zkServer.sh and zkCli.sh share. They set ZOOBINDIR, and source this file.

fail() {
	echo "${0##*/}: $*" >&2
	exit 1
}

# A file that is half read may lose the flag that locks the server.
source_if_present() {
	[[ -e $1 ]] || return 0
	[[ -r $1 ]] || fail "$1 cannot be read: run this as a user who may read it"
	tr -d '\r' <"$1" | "$BASH" -n 2>/dev/null || fail "$1 is not valid shell: see bash -n $1"
	if grep -q $'\r' "$1"; then
		eval "$(tr -d '\r' <"$1")"
	else
		. "$1" # It may find its neighbours by BASH_SOURCE.
	fi
}

source_shell_files() {
	if [[ -e $1/environment ]]; then
		# Debian's file names its config, which must not replace the one asked for.
		local ZOOCFG ZOOCFGDIR=$1
		source_if_present "$1/environment"
		source_if_present "$(cd "$1" && cd ../.. && pwd)/default/zookeeper" # cd follows no link back
		debian_flags=$JAVA_OPTS
	fi
	source_if_present "$1/zookeeper-env.sh"
	source_if_present "$1/java.env"
}

ZOOKEEPER_PREFIX=${ZOOKEEPER_PREFIX:-$(dirname "$ZOOBINDIR")}
debian_flags=

if [[ $1 == --config && $# -gt 1 ]]; then
	ZOOCFGDIR=$2
	shift 2
fi
if [[ -z $ZOOCFGDIR ]]; then
	for ZOOCFGDIR in "$ZOOKEEPER_PREFIX/conf" "$ZOOKEEPER_PREFIX/etc/zookeeper" "$ZOOKEEPER_PREFIX"; do
		[[ -d $ZOOCFGDIR ]] && break
	done
fi
# The flags that the Debian package's unit has.
[[ $ZOOCFGDIR -ef /etc/zabra ]] && source_if_present /etc/default/zabra
source_shell_files "$ZOOCFGDIR"
ZOO_LOG_DIR=${ZOO_LOG_DIR:-$ZOOKEEPER_PREFIX/logs}

# It takes Java's command line. So ps shows the class that monitoring looks for.
zabra=$(dirname "$(realpath "$ZOOBINDIR")")/zabra
[[ -x $zabra ]] || zabra=$(command -v zabra) || fail "there is no zabra beside $ZOOBINDIR, or on the PATH"

# Flags are split at blanks, and are not patterns.
set -f
IFS=$' \t\r\n'
