package audit

import (
	"log/slog"
	"os"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

var failedDelete = &tree.Txn{Op: wire.OpDelete, Code: wire.ErrNoNode}

// gate counts lines, and takes none until it is opened.
type gate struct {
	opened chan struct{}
	lines  int
}

func (g *gate) Write(p []byte) (int, error) {
	<-g.opened
	g.lines++
	return len(p), nil
}

func TestStuckLogIsFullAndLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out := &gate{opened: make(chan struct{})}
		l, _ := Open("", "server", slog.New(slog.NewTextHandler(out, nil)))
		writes := 0
		for ; !l.Full(); writes++ {
			if writes == 16 {
				t.Fatal("16 MiB of records wait, and the log is not full")
			}
			l.Write(Client{}, failedDelete, strings.Repeat("x", 1<<20))
			synctest.Wait()
		}
		close(out.opened)
		if synctest.Wait(); l.Full() {
			t.Error("it stays full")
		}
		if err := l.Close(); err != nil || out.lines != writes+2 {
			t.Errorf("%d lines, %v", out.lines, err)
		}
	})
}

func TestRecordsThatTheFileRefusesGoToTheLog(t *testing.T) {
	const fullDisk = "/dev/full"
	if _, err := os.Stat(fullDisk); err != nil {
		t.Skip(err)
	}
	var logged strings.Builder
	l, err := Open(fullDisk, "server", slog.New(slog.NewTextHandler(&logged, nil)))
	if err != nil {
		t.Fatal(err)
	}
	const writes = 500
	for range writes {
		l.Write(Client{}, failedDelete, "/a")
	}
	if err := l.Close(); err != nil {
		t.Error(err)
	}
	if got := strings.Count(logged.String(), "msg=audit"); got != writes+2 || !strings.Contains(logged.String(), "no space") {
		t.Errorf("%d records in %.300s", got, logged.String())
	}
}

func TestTextCannotPassForSomethingElse(t *testing.T) {
	for path, want := range map[string]string{
		"/é b": "/é b", "/a\tresult=success": `"/a\tresult=success"`, "/\x9b2J": `"/\x9b2J"`, `"/a\n"`: `"\"/a\\n\""`,
	} {
		if line := (&record{znode: path}).line(); !strings.HasSuffix(line, "\tznode="+want+"\n") {
			t.Errorf("%q gives %q", path, line)
		}
	}
}
