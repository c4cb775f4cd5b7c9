package main

import (
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestPropertiesComeFromBothVariablesAndTheCommandLine(t *testing.T) {
	environment := map[string]string{
		"SERVER_JVMFLAGS": "-Xmx1g -Da=server -Db=server -Dc=server -XX:OnOutOfMemoryError='kill -9 %p'",
		"JVMFLAGS":        ` -Db=jvm -Dd=a;b -Dc=jvm -Dbare`,
	}
	a, err := parseArguments([]string{"-Dc=x=y", "zoo.cfg", "--sync=OFF"}, func(name string) string { return environment[name] })
	check(t, err)
	want := map[string]string{"a": "server", "b": "jvm", "c": "x=y", "d": "a;b", "bare": ""}
	if !maps.Equal(a.Properties, want) || a.File != "zoo.cfg" || a.Settings["forceSync"] != "no" {
		t.Errorf("got %+v", a)
	}
}

func TestZooKeepersShortForm(t *testing.T) {
	a, err := parseArguments([]string{"2182", "dir", "500", "--data-dir", "flagged"}, func(string) string { return "" })
	check(t, err)
	want := map[string]string{"clientPort": "2182", "clientPortAddress": "0.0.0.0", "dataDir": "flagged", "tickTime": "500"}
	if !maps.Equal(a.Settings, want) {
		t.Errorf("got %v", a.Settings)
	}
}

func TestCollectorHeadroom(t *testing.T) {
	for live, want := range map[uint64]int{0: 800, 16 << 20: 200, 64 << 20: 50, 1 << 30: 50} {
		if got := collectorPercent(live); got != want {
			t.Errorf("%d live bytes give %d%%, want %d%%", live, got, want)
		}
	}
}

func TestOnlyALargeHeapIsCollectedEarly(t *testing.T) {
	const mib = 1 << 20
	for _, c := range []struct {
		live, allocated uint64
		want            bool
	}{{16 * mib, 31 * mib, false}, {70 * mib, 12 * mib, false}, {70 * mib, 16 * mib, true}, {1000 * mib, 140 * mib, false}, {1000 * mib, 160 * mib, true}} {
		if got := dueEarly(c.live, c.allocated); got != c.want {
			t.Errorf("%d live bytes and %d new ones give %v", c.live, c.allocated, got)
		}
	}
}

func runServer(t *testing.T, args ...string) (output string, err error) {
	t.Helper()
	binary, err := testbed.ServerBinary()
	check(t, err)
	cmd := exec.CommandContext(t.Context(), binary, args...)
	cmd.Dir = t.TempDir()
	text, err := cmd.CombinedOutput()
	return string(text), err
}

func TestCheckShowsWhereEachSettingCameFrom(t *testing.T) {
	file := filepath.Join(t.TempDir(), "zoo.cfg")
	check(t, os.WriteFile(file, []byte("dataDir=d\r\nclientPort=2181\r\nsnapCount=500\r\ntickTime=100\r\nsnapCuont=1\r\n"), 0o600))
	output, err := runServer(t, "--check", "--snap-count", "700", "-Djute.maxbuffer=0x200000", file)
	check(t, err)
	output = strings.Join(strings.Fields(output), " ")
	for _, want := range []string{"override snapCount=700", "file tickTime=100", "property jute.maxbuffer=", "default forceSync=yes", `"snapCuont"`} {
		if !strings.Contains(output, want) {
			t.Errorf("want %q in %s", want, output)
		}
	}
}

func TestVariablesThatOtherProgramsShareAreNamed(t *testing.T) {
	t.Setenv("JAVA_OPTS", "-Dzookeeper.skipACL=yes")
	t.Setenv("KAFKA_HEAP_OPTS", "-Xmx1g")
	t.Setenv("JVMFLAGS", "-Dzookeeper.snapCount=500")
	output, err := runServer(t, "--check")
	check(t, err)
	if !strings.Contains(output, "variable=JAVA_OPTS") || strings.Contains(output, "KAFKA") || strings.Contains(output, "JVMFLAGS") {
		t.Error(output)
	}
}

func TestFailureToStartIsOneLineThatNamesTheCause(t *testing.T) {
	running, err := testbed.Start(t.Context(), testbed.Options{})
	check(t, err)
	defer running.Close()
	other := running.Servers[0]
	_, port, _ := net.SplitHostPort(other.Addr)
	for cause, args := range map[string][]string{
		"address already in use": {"--listen", port},
		"in use by another":      {"--data-dir", other.DataDir},
		"not a directory":        {"--data-dir", filepath.Join(other.ConfigFile, "data")}, // Even root cannot write there.
		"snapCount":              {"--snap-count", "many"},
		"--sync":                 {"--sync", "perhaps"},
		"--snync":                {"--snync"},
		"missing.cfg":            {"missing.cfg"},
		"oraclePath":             {"--set", "oraclePath=x"},
	} {
		output, err := runServer(t, append([]string{"--listen", "0", "--admin", "off"}, args...)...)
		if err == nil || !strings.Contains(output, cause) || strings.Count(output, "\n") != 1 {
			t.Errorf("%q: want one line with %q, have %v\n%s", args, cause, err, output)
		}
	}
	check(t, other.Terminate(t.Context()))
	if !strings.Contains(other.Log(), "msg=stopped") {
		t.Errorf("SIGTERM logs %s", other.Log())
	}
}
