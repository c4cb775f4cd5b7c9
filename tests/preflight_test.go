//go:build interop

package tests

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
)

// preflight runs --check under a wrapper, which may be empty.
func preflight(t *testing.T, s *testbed.Server, wrapper ...string) (string, error) {
	t.Helper()
	binary, err := testbed.ServerBinary()
	check(t, err)
	command := slices.Concat(wrapper, []string{binary, "--check", s.ConfigFile})
	output, err := exec.CommandContext(t.Context(), command[0], command[1:]...).CombinedOutput()
	return string(output), err
}

func TestInteropCheckBesideABusyZooKeeper(t *testing.T) {
	t.Parallel()
	s := start(t, testbed.Options{Kind: testbed.ZooKeeper, Settings: migrationSettings("")}).Servers[0]
	load := startWriteLoad(t, s)
	for range 10 {
		load.awaitProgress(50)
		if output, err := preflight(t, s); err != nil || !strings.Contains(output, "to be imported") {
			t.Fatalf("got %v\n%s", err, output)
		}
	}
	trace := filepath.Join(t.TempDir(), "trace")
	_, err := preflight(t, s, "strace", "-f", "-o", trace, "-e", "trace=%file,bind,listen,flock,fcntl")
	check(t, err)
	calls, err := os.ReadFile(trace)
	check(t, err)
	wantMatch(t, string(calls), `version-2/log\.`)
	forbidden := regexp.MustCompile(`(?m)^\d+ +(mkdir|rename|unlink|listen|flock|bind\(.*htons\([1-9]|open.*(O_WRONLY|O_RDWR|O_CREAT)|fcntl.*SETLK).*`)
	if found := forbidden.FindAllString(string(calls), -1); len(found) > 0 {
		t.Errorf("--check has called %q", found)
	}
	load.finish(s)

	var withoutPrivilege []string
	if os.Geteuid() == 0 {
		withoutPrivilege = []string{"setpriv", "--bounding-set=-dac_override"}
	}
	check(t, os.Chmod(s.DataDir, 0o500))
	output, err := preflight(t, s, withoutPrivilege...)
	check(t, os.Chmod(s.DataDir, 0o700))
	if err == nil || !strings.Contains(output, "permission denied") {
		t.Errorf("with a dataDir that it may not write: %v\n%s", err, output)
	}
}
