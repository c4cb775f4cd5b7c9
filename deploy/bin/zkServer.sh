#!/usr/bin/env bash
# Starts and stops Zabra, with the variables, files, output and exit codes of ZooKeeper's script.
# shellcheck disable=SC2086,SC2154,SC2206

ZOOBINDIR=$(cd "$(dirname "$0")" && pwd)
[[ -e $ZOOBINDIR/zkEnv.sh ]] || ZOOBINDIR=$(dirname "$(realpath "$0")")
# shellcheck source=zkEnv.sh
. "$ZOOBINDIR/zkEnv.sh"

# setting prints the last value of a key, in the config or in the given file.
setting() {
	tr -d '\r' <"${2:-$config}" | sed -n "s/^[[:space:]]*$1[[:space:]=:][[:space:]=:]*//p" | sed -n '$s/[[:space:]]*$//p'
}

read_config() {
	config=${1:-${ZOOCFG:-zoo.cfg}}
	[[ $config == */* ]] || config=$ZOOCFGDIR/$config
	echo "Using config: $config" >&2
	[[ -r $config ]] || fail "$config cannot be read: name the config's directory with --config or ZOOCFGDIR"
	[[ $(dirname "$config") -ef $ZOOCFGDIR ]] || source_shell_files "$(dirname "$config")"
	data_dir=$(setting dataDir)
	pid_file=${ZOOPIDFILE:-$data_dir/zookeeper_server.pid}

	[[ -z $JMXPORT ]] || echo "JMXPORT has no effect: Zabra has no JMX. Monitor it by mntr or /metrics" >&2

	local name=zookeeper-$USER-server-$HOSTNAME
	out_file=$ZOO_LOG_DIR/$name.out
	flags=(${ZOO_DATADIR_AUTOCREATE_DISABLE:+-Dzookeeper.datadir.autocreate=false}
		"-Dzookeeper.log.dir=$ZOO_LOG_DIR" "-Dzookeeper.log.file=${ZOO_LOG_FILE:-$name.log}"
		${ZOO_LOG4J_PROP:+"-Dzookeeper.root.logger=$ZOO_LOG4J_PROP"}
		$debian_flags $SERVER_JVMFLAGS $JVMFLAGS org.apache.zookeeper.server.quorum.QuorumPeerMain "$config")
}

# A path that lost its disk must not pass for a new server.
require_data() {
	[[ $ZOO_DATADIR_AUTOCREATE_DISABLE ]] || return 0
	local dir
	for dir in "$data_dir" "$(setting dataLogDir)"; do
		if [[ $dir && ! -d $dir/version-2 && ! -d $dir/zabra ]]; then
			echo "ZooKeeper data directory is missing at $dir: fix the path, or make $dir/version-2"
			exit 1
		fi
	done
}

# running is false for a process that has ended, even if nobody has waited for it.
running() {
	[[ $1 =~ ^[1-9][0-9]*$ ]] && kill -0 "$1" 2>/dev/null && ! grep -qs '^State:.*zombie' "/proc/$1/status"
}

start() {
	require_data
	echo -n "Starting zookeeper ... "
	local pid
	if pid=$(cat "$pid_file" 2>/dev/null) && running "$pid"; then
		echo "already running as process $pid."
		exit 1
	fi
	if ! { mkdir -p "$ZOO_LOG_DIR" "$(dirname "$pid_file")" && : >>"$out_file" && : >>"$pid_file"; }; then
		echo FAILED TO START
		fail "it must write $out_file and $pid_file: set ZOO_LOG_DIR or ZOOPIDFILE, or run it as their owner"
	fi
	: >"$out_file"
	nohup "$zabra" "--log-file=$out_file" "${flags[@]}" >>"$out_file" 2>&1 </dev/null &
	pid=$!
	if ! printf %s "$pid" >"$pid_file"; then
		kill "$pid"
		echo FAILED TO WRITE PID
		exit 1
	fi
	sleep 1
	if ! running "$pid"; then
		echo FAILED TO START
		rm -f "$pid_file"
		tail -n 1 "$out_file" >&2
		exit 1
	fi
	echo STARTED
}

# stop waits, since the next server needs the ports and the data's lock.
stop() {
	echo -n "Stopping zookeeper ... "
	if [[ ! -f $pid_file ]]; then
		echo "no zookeeper to stop (could not find file $pid_file)"
		return
	fi
	local pid patience=$((SECONDS + 60))
	pid=$(<"$pid_file") || exit
	if running "$pid"; then
		kill "$pid"
	elif [[ $pid =~ ^[0-9]+$ ]] && LC_ALL=C kill -0 "$pid" 2>&1 | grep -q 'not permitted'; then
		fail "process $pid belongs to another user"
	fi
	while running "$pid"; do
		((SECONDS < patience)) || fail "process $pid still runs after 60 seconds"
		sleep 0.1
	done
	rm -f "$pid_file"
	echo STOPPED
}

# member_address prints the [host:]port at the end of this server's own line.
member_address() {
	local id file
	id=$(tr -d '[:space:]' 2>/dev/null <"$data_dir/myid")
	for file in "$config" "$(setting dynamicConfigFile)"; do
		[[ -r $file ]] && setting "server\\.${id:-[0-9][0-9]*}" "$file" | sed -n 's/^[^;]*;[[:space:]]*\([^;]*\).*/\1/p'
	done | tail -n 1
}

status() {
	local host port secure=false mode
	host=$(setting clientPortAddress) port=$(setting clientPort)
	if [[ ${port:-0} == 0 ]]; then
		port=$(member_address)
		[[ $port == *:* ]] && host=${port%:*} port=${port##*:}
	fi
	if [[ -z $port ]]; then
		host=$(setting secureClientPortAddress) port=$(setting secureClientPort) secure=true
	fi
	if [[ -z $port ]]; then
		echo "Unable to find either secure or unsecure client port in any configs. Terminating."
		exit 1
	fi
	echo "Client port found: $port. Client address: ${host:=localhost}. Client SSL: $secure."
	if ! mode=$("$zabra" $CLIENT_JVMFLAGS $debian_flags $SERVER_JVMFLAGS $JVMFLAGS org.apache.zookeeper.client.FourLetterWordMain "$host" "$port" srvr $secure | grep '^Mode'); then
		[[ $secure == false ]] || echo "The port speaks TLS: give the client's -Dzookeeper.ssl.* properties in CLIENT_JVMFLAGS."
		echo "Error contacting service. It is probably not running."
		exit 1
	fi
	echo "$mode"
}

case $1 in
start | stop | status)
	read_config "$2"
	"$1"
	;;
restart)
	read_config "$2"
	stop
	start
	;;
start-foreground)
	read_config "$2"
	require_data
	[[ $ZOO_LOG4J_PROP != *FILE* ]] || mkdir -p "$ZOO_LOG_DIR"
	[[ $ZOO_NOEXEC ]] || exec "$zabra" "${flags[@]}"
	"$zabra" "${flags[@]}"
	;;
print-cmd)
	read_config "$2"
	printf '%q ' "$zabra" "--log-file=$out_file" "${flags[@]}"
	printf '>>%q 2>&1 </dev/null\n' "$out_file"
	;;
version)
	exec "$zabra" org.apache.zookeeper.version.VersionInfoMain
	;;
*)
	echo "Usage: $0 [--config <conf-dir>] {start|start-foreground|stop|version|restart|status|print-cmd}" >&2
	exit 2
	;;
esac
