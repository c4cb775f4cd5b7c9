//go:build interop

package client_test

import (
	"bufio"
	"fmt"
	"io"
	"os/exec"
	"path"
	"testing"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/internal/rig/testbed"
)

// curator drives testdata/CuratorRival.java.
type curator struct {
	*fixture
	in  io.Writer
	out *bufio.Scanner
}

func startCurator(f *fixture) curator {
	classPath, err := testbed.ClassPath("curator-recipes", "curator-framework", "zookeeper", "slf4j-nop")
	f.ok(err)
	cmd := exec.CommandContext(f.ctx, "java", append(testbed.CheapJVMFlags(), "-cp", classPath, "testdata/CuratorRival.java", f.addrs[0]+f.root)...)
	cmd.Stderr = f.Output()
	testbed.DieWithParent(cmd)
	in, err := cmd.StdinPipe()
	f.ok(err)
	out, err := cmd.StdoutPipe()
	f.ok(err)
	f.ok(cmd.Start())
	f.Cleanup(func() { _ = cmd.Wait() }) // The test's end kills it.
	return curator{f, in, bufio.NewScanner(out)}
}

func (c curator) ask(want bool, words ...any) {
	c.Helper()
	_, err := fmt.Fprintln(c.in, words...)
	c.ok(err)
	if c.out.Scan(); c.out.Text() != fmt.Sprint(want) {
		c.Fatalf("Curator answered %v with %q", words, c.out.Text())
	}
}

func (c curator) takes(kind, dir string) {
	c.Helper()
	c.ask(true, kind, dir, testbed.Patience.Milliseconds())
}
func (c curator) refused(kind, dir string) { c.Helper(); c.ask(false, kind, dir, 200) }
func (c curator) releases()                { c.Helper(); c.ask(true, "release") }

func TestInteropLocksExcludeCurators(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testbed.Zabra, startCluster(t, testbed.Options{}).Addrs()...)
	rival, c := startCurator(f), f.direct
	for i, pair := range []struct {
		ours, waiting taker
		theirs        string
	}{
		{c.TryLock, c.Lock, "mutex"}, {c.ReadLock, c.ReadLock, "write"}, {c.WriteLock, c.WriteLock, "read"}, {c.WriteLock, c.WriteLock, "write"},
	} {
		dir := fmt.Sprint("/lock", i)
		ours := f.take(pair.ours, dir)
		rival.refused(pair.theirs, dir)
		f.ok(ours.Unlock(f.ctx))

		rival.takes(pair.theirs, dir)
		_, err := c.TryLock(f.ctx, dir)
		f.is(err, client.ErrLocked)
		names, _, err := c.Children(f.ctx, dir)
		f.ok(err)
		won := f.blocked(c, pair.waiting, dir, path.Join(dir, names[0]))
		rival.releases()
		f.ok((<-won).Unlock(f.ctx))
	}

	f.take(c.ReadLock, "/shared")
	rival.takes("read", "/shared")
	f.take(c.ReadLock, "/shared")

	f.take(semaphore(c, 2), "/semaphore")
	rival.takes("semaphore", "/semaphore")
	won := f.blocked(c, semaphore(c, 2), "/semaphore", "/semaphore/leases")
	rival.releases()
	second := <-won
	rival.refused("semaphore", "/semaphore")
	f.ok(second.Unlock(f.ctx))
	rival.takes("semaphore", "/semaphore")
}
