#!/usr/bin/env bash
# ZooKeeper's command line, by way of zabractl --zkcli.
# shellcheck disable=SC2086,SC2154

ZOOBINDIR=$(cd "$(dirname "$0")" && pwd)
[[ -e $ZOOBINDIR/zkEnv.sh ]] || ZOOBINDIR=$(dirname "$(realpath "$0")")
# shellcheck source=zkEnv.sh
. "$ZOOBINDIR/zkEnv.sh"

exec "$zabra" $CLIENT_JVMFLAGS $JVMFLAGS org.apache.zookeeper.ZooKeeperMain "$@"
