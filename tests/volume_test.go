//go:build interop

package tests

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// volumeKeeper mounts an image where only it can see it, and then passes each line
// of its input to fsfreeze. A process that waits for a frozen volume cannot be
// killed, so the keeper outlives a test that dies, and thaws at the end of input.
const volumeKeeper = `
trap '' HUP INT QUIT TERM PIPE
mount -o loop "$1" "$2" || exit # or fsfreeze would freeze the file system around it
echo 0
while read -r action; do
	fsfreeze "$action" "$2"
	echo $?
done
fsfreeze --unfreeze "$2" 2>/dev/null
umount "$2" # which also detaches the loop device
`

// volume is an ext4 file system on a loop device.
type volume struct {
	t        *testing.T
	dir      string
	actions  io.Writer
	statuses *bufio.Reader
	frozen   bool
}

// newVolume must come before the servers that use it, so that it is removed after them.
func newVolume(t *testing.T) *volume {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("only root may mount a loop device")
	}
	image, mountPoint := filepath.Join(t.TempDir(), "image"), t.TempDir()
	outputOf(t, "mkfs.ext4", "-q", "-b", "4096", image, "256M")
	keeper := exec.Command("unshare", "--mount", "sh", "-c", volumeKeeper, "keeper", image, mountPoint)
	keeper.Stderr = os.Stderr
	input, inputErr := keeper.StdinPipe()
	output, outputErr := keeper.StdoutPipe()
	check(t, errors.Join(inputErr, outputErr, keeper.Start()))
	t.Cleanup(func() { check(t, errors.Join(input.Close(), keeper.Wait())) })
	v := &volume{t: t, dir: fmt.Sprintf("/proc/%d/root%s", keeper.Process.Pid, mountPoint), actions: input, statuses: bufio.NewReader(output)}
	v.wantSuccess("mount")
	return v
}

// freeze blocks every write until thaw, which at the latest comes before the servers are killed.
func (v *volume) freeze() {
	v.t.Helper()
	v.t.Cleanup(v.thaw)
	v.fsfreeze("--freeze")
	v.frozen = true
}

func (v *volume) thaw() {
	v.t.Helper()
	if v.frozen {
		v.frozen = false
		v.fsfreeze("--unfreeze")
	}
}

func (v *volume) fsfreeze(action string) {
	v.t.Helper()
	_, err := fmt.Fprintln(v.actions, action)
	check(v.t, err)
	v.wantSuccess("fsfreeze " + action)
}

func (v *volume) wantSuccess(command string) {
	v.t.Helper()
	if status, err := v.statuses.ReadString('\n'); status != "0\n" {
		v.t.Fatalf("%s ends with status %q (%v)", command, status, err)
	}
}
