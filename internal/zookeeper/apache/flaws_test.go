package apache

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/adler32"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/zabra/zabra/wire"
)

// ZooKeeper starts from each of the flawed directories in this file.

func (f files) loadWith(t *testing.T, o Options) (loaded *Loaded, warnings string, err error) {
	t.Helper()
	o.Tree, o.Warn = small.Tree, func(text string) { warnings += text + "\n" }
	loaded, err = f.write(t).Load(o)
	return loaded, warnings, err
}

// withDanglingACL gives a node without data an ACL id that is not in the table.
func withDanglingACL(snapshot []byte, path string) []byte {
	const sealSize = 13
	head := wire.AppendString(wire.AppendString(nil, path), "")
	changed := bytes.Clone(snapshot[:len(snapshot)-sealSize])
	binary.BigEndian.PutUint64(changed[bytes.Index(changed, head)+len(head):], 99)
	return wire.AppendString(wire.AppendInt64(changed, int64(adler32.Checksum(changed))), endMark)
}

func TestNodeWithADanglingACLIsKeptAndLocked(t *testing.T) {
	snapshot := withDanglingACL(snapshotAfter(t, create("/a", "", false, 1), create("/a/b", "kept", false, 1)), "/a")
	loaded, warnings, err := files{"snapshot.2": snapshot}.loadWith(t, Options{})
	must(t, err)
	// An empty list would allow all.
	if acl := loaded.Tree.Peek("/a").Node().ACL; len(acl) != 1 || acl[0].Perms != 0 || !strings.Contains(warnings, `"/a"`) {
		t.Errorf("/a has %v, and the warnings are %q", acl, warnings)
	}
	if child := loaded.Tree.Peek("/a/b").Node(); string(child.Data) != "kept" || !slices.Equal(child.ACL, openACL) {
		t.Errorf("its child is %+v", child)
	}

	setACL := step{wire.OpSetACL, wire.AppendInt32(wire.AppendACLs(wire.AppendString(nil, "/a"), openACL), int32(1))}
	loaded, warnings, err = files{"snapshot.2": snapshot, "log.3": logOf(3, setACL)}.loadWith(t, Options{})
	must(t, err)
	if acl := loaded.Tree.Peek("/a").Node().ACL; !slices.Equal(acl, openACL) || warnings != "" {
		t.Errorf("with the ACL in the log, /a has %v, and the warnings are %q", acl, warnings)
	}
}

func joinLogs(first, second []byte) []byte {
	return slices.Concat(trimZeros(first), second[fileHeaderSize:])
}

func TestTransactionsLoggedTwiceCountOnce(t *testing.T) {
	steps := history()
	want := describe(files{"log.1": logOf(1, steps...)}.load(t))
	for name, f := range map[string]files{
		"the same file":        {"log.1": joinLogs(logOf(1, steps[:7]...), logOf(4, steps[3:]...))},
		"the next file":        {"log.1": logOf(1, steps[:7]...), "log.7": logOf(7, steps[6:]...)},
		"at the end":           {"log.1": joinLogs(logOf(1, steps...), logOf(7, steps[6]))},
		"with a digest":        {"log.1": logOf(1, steps...), "log.7": logOf(7, steps[6].withDigest(1))},
		"after the snapshot":   {"snapshot.6": snapshotAfter(t, steps[:6]...), "log.1": logOf(1, steps...), "log.7": logOf(7, steps[6])},
		"across the snapshot ": {"snapshot.6": snapshotAfter(t, steps[:6]...), "log.1": logOf(1, steps...), "log.5": logOf(5, steps[4:8]...)},
	} {
		loaded, _, err := f.loadWith(t, Options{})
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := describe(loaded.Tree); got != want {
			t.Errorf("%s:\n%s\nwant\n%s", name, got, want)
		}
	}
}

func TestTwoTransactionsWithOneZxidAreRefused(t *testing.T) {
	steps := history()
	_, _, err := files{"log.1": logOf(1, steps[:4]...), "log.4": logOf(4, setData("/a", "other", 1))}.loadWith(t, Options{})
	if err == nil || !strings.Contains(err.Error(), "log.4") || !strings.Contains(err.Error(), "start ZooKeeper") {
		t.Errorf("got %v", err)
	}
}

func TestDigestThatDiffersAfterANewEpoch(t *testing.T) {
	const wrong = 1
	acrossEpochs := func(before, after uint64) files {
		return files{
			"snapshot.0": snapshotAfter(t), "log.1": logOf(1, create("/a", "", false, 1).withDigest(before)),
			"log.100000001": logOf(wire.NewZxid(1, 1), openSession().withDigest(after)),
		}
	}
	if _, _, err := acrossEpochs(wrong, wrong).loadWith(t, Options{}); err != nil {
		t.Errorf("ZooKeeper's own digests show that no write is missing, yet: %v", err)
	}
	if _, _, err := acrossEpochs(wrong, wrong+1).loadWith(t, Options{}); !errors.Is(err, ErrDigestMismatch) {
		t.Errorf("got %v", err)
	}
	loaded, warnings, err := acrossEpochs(wrong, wrong+1).loadWith(t, Options{AcceptMismatch: true})
	must(t, err)
	if !loaded.Tree.Peek("/a").Exists() || !strings.Contains(warnings, "may be missing") {
		t.Errorf("the warnings are %q, and the tree\n%s", warnings, describe(loaded.Tree))
	}
}

func TestLogThatIsShortenedWhileItIsRead(t *testing.T) {
	log := files{"log.1": logOf(1, create("/a", "", false, 1), setData("/a", strings.Repeat("x", 1<<17), 1))}.write(t).Logs[0]
	err := readLog(log, func(logRecord) error { return os.Truncate(log.Path, 0) })
	if err == nil || !strings.Contains(err.Error(), log.Path) {
		t.Errorf("got %v", err)
	}
}
