package jvmflags

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

type texts = map[string]string

func find(t *testing.T, files, environment texts) string {
	dir := filepath.Join(t.TempDir(), "zookeeper", "conf")
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	properties, err := Properties(Files(filepath.Join(dir, "zoo.cfg")), func(name string) string { return environment[name] })
	if _, statErr := os.Stat(filepath.Join(dir, "made")); statErr == nil {
		t.Error("a file was made")
	}
	if err != nil {
		return err.Error()
	}
	return strings.ReplaceAll(fmt.Sprint(properties), dir, "DIR")
}

func TestShellFiles(t *testing.T) {
	const refused = "depends on a command"
	for script, want := range (texts{
		`export JVMFLAGS="-Xmx1g -Da=1 -Db"`:                             "map[a:1 b:]",
		"\uFEFF# x\r\n\r\nJVMFLAGS=\"-Da=1 \\\r\n  -Db=2\"  \r\n":        "map[a:1 b:2]",
		`JVMFLAGS=-Da=2; SERVER_JVMFLAGS="-Da=1 -Db=$ZOOCFGDIR/jaas"`:    "map[a:2 b:DIR/jaas]",
		`if [ -f $ZOOCFGDIR/more ]; then . $ZOOCFGDIR/more; fi`:          "map[more:1]",
		`set -u; ulimit -n 9; umask 077; JVMFLAGS=-Da=1`:                 "map[a:1]",
		`touch $ZOOCFGDIR/made; echo >$ZOOCFGDIR/made; JVMFLAGS=-Da=1`:   "map[a:1]",
		`JAVA_HOME=$(dirname $(which java)); JVMFLAGS=-Da=1`:             "map[a:1]",
		`JVMFLAGS="-Xloggc:$(date) -Djava.rmi.server.hostname=$(uname)"`: "map[]",
		`JVMFLAGS="-Da=$(cat secret)"`:                                   "the property a " + refused,
		"JVMFLAGS=`cat flags`":                                           "JVMFLAGS " + refused,
		`if grep -q x y; then :; else JVMFLAGS=-Da=1; fi`:                refused,
		`[ "$(hostname)" = a ] && LOCK=-Da=1; JVMFLAGS="$LOCK"`:          "LOCK " + refused,
		`case $(hostname) in a) . $ZOOCFGDIR/more;; esac`:                refused,
		`. $(dirname x)/more`:                                            refused,
		`. $ZOOCFGDIR/missing`:                                           "no such file",
		`JVMFLAGS=@flags`:                                                "file of Java arguments",
		"\nJVMFLAGS=\"-Dpassword=secret":                                 "line 2 is not valid shell",
		`export $(cat more | xargs)`:                                     refused,
		`export $(<$ZOOCFGDIR/more)`:                                     "write the name in $(<file) out",
		`cd $ZOOCFGDIR; export $(<more)`:                                 "map[more:1]",
		`export -n X; declare -x JVMFLAGS=-Da=1; date`:                   "map[a:1]",
		`eval "$(cat more)"`:                                             refused,
		`source <(cat more)`:                                             "line 1 " + refused,
		`. $ZOOCFGDIR/broken`:                                            "broken: line 2 is not valid shell",
		`[ -n "$UNSET" ] || return; JVMFLAGS=-Da=1`:                      "map[]",
		`grep -q x y && return; JVMFLAGS=-Da=1`:                          refused,
		`JVMFLAGS=-Da=1; grep -q x y && unset JVMFLAGS`:                  refused,
		`grep -q x y || : ${JVMFLAGS:=-Da=1}`:                            refused,
		`JVMFLAGS=-Da=$(( $(nproc) * 100 ))`:                             "the property a " + refused,
		`JVMFLAGS="-Xmx$(( $(nproc) * 100 ))m -Da=1"`:                    "map[a:1]",
		`JVMFLAGS=-XX:VMOptionsFile=flags`:                               "file of Java arguments",
		`export JAVA_TOOL_OPTIONS="'-Da=1' -Db=\"2 3\""`:                 "map[a:1 b:2 3]",
		`KAFKA_HEAP_OPTS="-Xmx1g -Da=1"; EXTRA_ARGS=-Db=2`:               "map[a:1 b:2]",
		`ZOO_DATADIR_AUTOCREATE_DISABLE=1`:                               "map[zookeeper.datadir.autocreate:false]",
		`. /`:                                                            "--shell-files=false",
		`set -e; ulimit -n 9 && JVMFLAGS=-Da=1`:                          "map[a:1]",
		`JVMFLAGS=-Da=$(ulimit -n)`:                                      refused,
		`[ -z "$HOSTNAME" ] || [ -z "$OSTYPE" ] || JVMFLAGS=-Da=1`:       "map[a:1]",
		`exit 1`: "it exits",
	}) {
		if got := find(t, texts{"java.env": script, "more": "JVMFLAGS=-Dmore=1", "broken": "JVMFLAGS=-Da=1\nfi"}, nil); !strings.Contains(got, want) {
			t.Errorf("%q gives %q, want %q", script, got, want)
		}
	}
}

func TestEverySourceCountsInItsOrder(t *testing.T) {
	got := find(t, texts{
		"environment":             `JAVA_OPTS="-Ddebian=1 -Dlast=1"`,
		"../../default/zookeeper": `JAVA_OPTS="$JAVA_OPTS -Ddefault=1"`,
		"zookeeper-env.sh":        `JVMFLAGS="$JVMFLAGS -Denv=1 -Dlast=2"`,
		"java.env":                `JVMFLAGS="$JVMFLAGS -Dlast=3"`,
	}, texts{"JVMFLAGS": "-Douter=1", "KAFKA_OPTS": "-Dkafka=1", "JAVA_TOOL_OPTIONS": "-Dtool=1"})
	if want := "map[debian:1 default:1 env:1 kafka:1 last:3 outer:1 tool:1]"; got != want {
		t.Errorf("%s, want %s", got, want)
	}
}
