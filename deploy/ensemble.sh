#!/usr/bin/env bash
# Runs three voters and an observer on loopback until interrupted.
#
#   deploy/ensemble.sh ZABRA DIR
#
# Server N takes clients on port 2180+N and has its console on 8080+N. OFFSET is
# added to every port.
set -euo pipefail
zabra=$1 dir=$2 offset=${OFFSET:-0}
ids=(1 2 3 4) roles=(none participant participant participant observer)

client_port() { echo $((2180 + offset + $1)); }
admin_port() { echo $((8080 + offset + $1)); }

configure() {
	mkdir -p "$dir/$1"
	echo "$1" >"$dir/$1/myid"
	{
		printf '%s\n' tickTime=2000 "dataDir=$dir/$1" '4lw.commands.whitelist=*' \
			admin.serverAddress=127.0.0.1 "admin.serverPort=$(admin_port "$1")"
		for peer in "${ids[@]}"; do
			echo "server.$peer=127.0.0.1:$((2880 + offset + peer)):$((3880 + offset + peer)):${roles[peer]};127.0.0.1:$(client_port "$peer")"
		done
	} >"$dir/$1/zoo.cfg"
}

stop() {
	trap '' INT TERM
	kill $(jobs -pr) 2>/dev/null || true
	wait
}
trap stop EXIT
trap 'exit 0' INT TERM

for id in "${ids[@]}"; do
	configure "$id"
	"$zabra" "$dir/$id/zoo.cfg" 2> >(trap '' INT; while IFS= read -r line; do printf '%s| %s\n' "$id" "$line"; done) &
	echo "server $id (${roles[id]}): pid $!, clients 127.0.0.1:$(client_port "$id"), console http://127.0.0.1:$(admin_port "$id")/"
done
echo "Try: bin/zabractl --server 127.0.0.1:$(client_port 1) status, or bin/zabractl top --admin 127.0.0.1:$(admin_port 1)"
echo "Kill a server to see a failover. Ctrl-C stops them all."
wait
