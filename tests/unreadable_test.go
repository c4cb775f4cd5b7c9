//go:build interop

package tests

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

func TestInteropUnreadableSnapshotIsPassedOver(t *testing.T) {
	t.Parallel()
	s := standalone(t, settings{"snapCount": "100"})
	c := connect(t, s)
	c.writeNodes("/node", 10)
	c.writeUntilSnapshots(s, 2)
	want := c.userNodes()
	stopCleanly(t, s)
	snapshots := dataFiles(t, s.DataDir, "snapshot.")
	newest := snapshots[len(snapshots)-1]

	s.Options.Wrapper = []string{"strace", "-D", "-f", "-o", os.DevNull, "-P", newest,
		"-e", "trace=read,pread64", "-e", "inject=read,pread64:error=EIO"}
	printed := transcribe(t, s)
	launch(t, s)
	printed.await(regexp.QuoteMeta(filepath.Base(newest)) + ".*input/output error")
	wantNodes(t, want, s)
}
