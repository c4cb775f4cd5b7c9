//go:build interop

package tests

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

func TestInteropMonitoringTools(t *testing.T) {
	t.Parallel()
	s := standalone(t, nil)
	connect(t, s).do(create("/a", ""))

	startProgram(t, "", "/usr/bin/python3", "-c", `
import sys
from kazoo.client import KazooClient
client = KazooClient(sys.argv[1])
client.start(timeout=60)
print(client.server_version())`, s.Addr).wantOutput("(3, 9, 5)")

	status := exec.Command("/usr/share/zookeeper/bin/zkServer.sh", "status", s.ConfigFile)
	if output, err := status.CombinedOutput(); err != nil || !strings.Contains(string(output), "Mode: standalone") {
		t.Errorf("zkServer.sh status: %v\n%s", err, output)
	}

	zktop := exec.CommandContext(t.Context(), "zktop", "--servers", s.Addr)
	zktop.Env = append(os.Environ(), "TERM=xterm")
	terminal, err := pty.StartWithSize(zktop, &pty.Winsize{Rows: 30, Cols: 120})
	check(t, err)
	defer terminal.Close()
	t.Cleanup(func() { _ = zktop.Wait() })
	var screen lockedText
	go func() { _, _ = io.Copy(&screen, terminal) }()
	await(t, func() error {
		if text := screen.String(); !regexp.MustCompile(`nodecount:6.*zxid:0x1000000\w\w(?s:.*)\d{5} S(?s:.*)CLIENT`).MatchString(text) {
			return fmt.Errorf("zktop shows %q", text)
		}
		return nil
	})
}

type lockedText struct {
	sync.Mutex
	text []byte
}

func (l *lockedText) Write(p []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	l.text = append(l.text, p...)
	return len(p), nil
}

func (l *lockedText) String() string {
	l.Lock()
	defer l.Unlock()
	return string(l.text)
}

// leftOut is what docs/monitoring.md lists as meaningless here.
var leftOut = regexp.MustCompile(`^(envi|environment) java\.|provider_null|digest_version|` +
	`^zabstate (quorum|election)_address\.(one|reachable|wildcard|all_host|all_ports|all_reachable|empty)|` +
	`^observers .*\.(established|queued_packets|packets_|requests)|^commands observer_connection_stat_reset`)

// shapeOf lists the keys in the answer to every word and command.
func shapeOf(t *testing.T, s *testbed.Server) map[string]bool {
	c := connect(t, s)
	c.do(testbed.Create("/e", nil, wire.ModeEphemeralSequential))
	for range 130 {
		c.do(set("/", ""))
	}
	c.do(testbed.Read(wire.OpExists, "/", true))
	keys := make(map[string]bool)
	for _, w := range strings.Fields("srvr stat conf cons envi dirs wchs dump") {
		for _, key := range regexp.MustCompile(`(?m)(?:^|[(,])([A-Za-z][A-Za-z ./_]*)[:=]`).FindAllStringSubmatch(word(t, s, w), -1) {
			keys[w+" "+key[1]] = true
		}
	}
	_, index := askAdmin(t, s, "GET", "/commands", "")
	for _, link := range regexp.MustCompile(`href="/commands/(\w+)"`).FindAllStringSubmatch(index, -1) {
		command := link[1]
		keys["commands "+command] = true
		if strings.HasSuffix(command, "_reset") || command == "monitor" || command == "system_properties" {
			continue
		}
		_, body := askAdmin(t, s, "GET", "/commands/"+command, "")
		var answer any
		check(t, json.Unmarshal([]byte(body), &answer))
		collectKeys(keys, command+" ", answer)
	}
	return keys
}

func collectKeys(keys map[string]bool, prefix string, value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			collectKeys(keys, prefix, item)
		}
	case map[string]any:
		for key, item := range value {
			if strings.ContainsAny(key[:1], "0123456789/") {
				key = "*" // an id, a time or a path
			}
			keys[prefix+key] = true
			collectKeys(keys, prefix+key+".", item)
		}
	}
}

func TestInteropWordsAndCommandsHaveZooKeepersKeys(t *testing.T) {
	t.Parallel()
	var shapes []map[string]bool
	for _, kind := range []testbed.Kind{testbed.ZooKeeper, testbed.Zabra} {
		cluster := start(t, testbed.Options{Kind: kind, Voters: 2, Observers: 1, Settings: withAdmin(nil)})
		shapes = append(shapes, shapeOf(t, leaderOf(t, cluster)))
	}
	if len(shapes[0]) < 150 {
		t.Fatalf("ZooKeeper shows only %v", shapes[0])
	}
	for _, key := range slices.Sorted(maps.Keys(shapes[0])) {
		if !shapes[1][key] && !leftOut.MatchString(key) {
			t.Errorf("%s is missing", key)
		}
	}
}
