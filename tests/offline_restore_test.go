package tests

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/rig/testbed"
)

// backUpAndMoveOn returns a backup that lacks the server's last write.
func backUpAndMoveOn(t *testing.T, s *testbed.Server) (file string, want []string) {
	t.Helper()
	c := connect(t, s)
	c.do(create("/kept", "before"))
	file, want = filepath.Join(t.TempDir(), "backup"), c.userNodes()
	zabractl(t, "backup", "--admin", adminAddr(s), "--to", file)
	c.do(set("/kept", "after"))
	return file, want
}

func TestRestoredMajorityServesBesideAnOldMember(t *testing.T) {
	t.Parallel()
	c := startSettled(t, 3, withAdmin(withInitLimit(time.Hour)))
	restored, old := c.Servers[:2], c.Servers[2]
	file, want := backUpAndMoveOn(t, old)
	stopCleanly(t, c.Servers...)
	restore := func(s *testbed.Server) { zabractl(t, "restore", "--from", file, "--data-dir", s.DataDir, "--force") }
	for _, s := range restored {
		restore(s)
	}

	printed := begin(t, old)
	awaitWord(t, old, "ruok", "imok")
	launch(t, restored...)
	printed.await("restore the same backup", old)
	wantNodes(t, want, restored...)
	client := connect(t, restored[0])
	client.do(create("/since", ""))
	want = client.userNodes()
	wantIdle(t, old)

	stopCleanly(t, old)
	restore(old)
	launch(t, old)
	wantNodes(t, want, c.Servers...)
}

func TestRestoreRefusesWithoutTheLogDirectory(t *testing.T) {
	t.Parallel()
	logDir := t.TempDir()
	s := standalone(t, withAdmin(settings{"dataLogDir": filepath.ToSlash(logDir)}))
	file, want := backUpAndMoveOn(t, s)
	stopCleanly(t, s)
	line := []string{"restore", "--from", file, "--data-dir", s.DataDir, "--force"}

	wantUnchanged := guardFiles(t, s.DataDir, logDir)
	wantZabractlToFail(t, "--log-dir", line...)
	wantUnchanged()

	zabractl(t, append(line, "--log-dir", logDir)...)
	launch(t, s)
	wantNodes(t, want, s)
}
