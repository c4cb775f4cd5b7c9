//go:build interop

package tests

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
)

// inNamespace prefixes a command with a mount that only it can see. It needs no privilege.
func inNamespace(mountArguments, dir string) []string {
	return []string{"unshare", "--map-root-user", "--mount", "sh", "-c", `mount ` + mountArguments + ` "$0" && exec "$@"`, dir}
}

// smallDisk returns a directory on a file system of its own, which lasts as long as the test.
func smallDisk(t *testing.T, size string) string {
	dir := t.TempDir()
	line := append(inNamespace("-t tmpfs -o size="+size+" tmpfs", dir), "sh", "-c", "echo mounted && exec sleep infinity")
	holder := exec.CommandContext(t.Context(), line[0], line[1:]...)
	holder.Stderr = os.Stderr
	testbed.DieWithParent(holder)
	output, err := holder.StdoutPipe()
	check(t, errors.Join(err, holder.Start()))
	t.Cleanup(func() { _ = holder.Wait() }) // It is killed.
	_, err = bufio.NewReader(output).ReadString('\n')
	check(t, err)
	return fmt.Sprintf("/proc/%d/root%s", holder.Process.Pid, dir)
}

// Kubernetes mounts configuration this way.
func TestInteropReconfigWithReadOnlyConfigDirectory(t *testing.T) {
	t.Parallel()
	c, founders, joiners := reconfigurable(t)
	for _, s := range c.Servers {
		useDynamicFile(t, s)
		s.Options.Wrapper = inNamespace(`--bind -o ro "$0"`, filepath.Dir(s.ConfigFile))
	}
	replaceTwoAndRestart(t, founders, joiners, func(members []*testbed.Server) {
		for _, s := range members {
			awaitLog(t, s, "read-only file system")
		}
	})
}
