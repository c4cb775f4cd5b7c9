package apache

import (
	"bytes"
	"compress/gzip"
	"encoding/hex"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/snappy"

	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// history recreates a subtree, which is what goes wrong over a fuzzy snapshot.
func history() []step {
	ttl := wire.AppendInt32(wire.AppendACLs(wire.AppendBuffer(wire.AppendString(nil, "/ttl"), nil), openACL), int32(4))
	return []step{
		openSession(),
		create("/a", "one", false, 1),
		create("/a/b", "", false, 1),
		setData("/a", "two", 1),
		multi(remove("/a/b"), remove("/a")),
		multi(create("/never", "", false, 2), failed(wire.ErrNoNode), failed(wire.ErrRuntimeInconsistency)),
		create("/a", "three", false, 2),
		create("/a/b", "again", false, 1),
		failed(wire.ErrNodeExists),
		create("/e", "", true, 3),
		{wire.OpCreateTTL, wire.AppendInt64(ttl, int64(5000))},
	}
}

func TestLogAloneGivesTheTree(t *testing.T) {
	loaded := files{"log.1": logOf(1, history()...)}.load(t)
	var paths []string
	for n := range loaded.Walk() {
		paths = append(paths, n.Path)
	}
	if want := []string{"/", "/a", "/a/b", "/e", "/ttl", "/zookeeper", tree.ConfigPath, tree.QuotaPath}; !slices.Equal(paths, want) {
		t.Errorf("got %q, want %q", paths, want)
	}
	want := wire.Stat{Czxid: 7, Mzxid: 7, Ctime: 1007, Mtime: 1007, Cversion: 1, DataLength: 5, NumChildren: 1, Pzxid: 8}
	if got := loaded.Peek("/a").Stat(); got != want {
		t.Errorf("/a has %+v, want %+v", got, want)
	}
	if n := loaded.Peek("/ttl").Node(); n.Kind != tree.Expiring || n.TTL != 5*time.Second || n.Data != nil {
		t.Errorf("got %+v", n)
	}
	if s, _ := loaded.Session(testSession); s.Timeout != 4*time.Second || s.Password != Password(testSession) || len(loaded.Ephemerals(s.ID)) != 1 {
		t.Errorf("got %+v", s)
	}
}

func TestSnapshotFromAnyLaterMomentGivesTheSameTree(t *testing.T) {
	steps := history()
	want := describe(files{"log.1": logOf(1, steps...)}.load(t))
	for begun := range len(steps) + 1 {
		for saved := begun; saved <= len(steps); saved++ {
			got := files{SnapshotName(wire.Zxid(begun)): snapshotAfter(t, steps[:saved]...), "log.1": logOf(1, steps...)}.load(t)
			if describe(got) != want {
				t.Fatalf("begun at %d and saved at %d:\n%s\nwant\n%s", begun, saved, describe(got), want)
			}
		}
	}
}

func TestEveryFormOfCloseRemovesEphemerals(t *testing.T) {
	listed := step{wire.OpCloseSession, wire.AppendStrings(nil, []string{"/abc"})} // As long as a digest.
	bare := step{op: wire.OpCloseSession}
	for name, closing := range map[string]step{"3.4": bare, "listed": listed, "digest": bare.withDigest(7), "both": listed.withDigest(7)} {
		got := files{"log.1": logOf(1, openSession(), create("/abc", "", true, 1), closing)}.load(t)
		if got.Peek("/abc").Exists() || len(got.Sessions()) > 0 || got.Peek("/").Stat().Pzxid != 3 {
			t.Errorf("%s:\n%s", name, describe(got))
		}
	}
}

func compressed(plain []byte) files {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, _ = w.Write(plain)
	_ = w.Close()
	blocks := []byte("\x82SNAPPY\x00\x00\x00\x00\x01\x00\x00\x00\x01")
	for chunk := range slices.Chunk(plain, 100) {
		blocks = wire.AppendBuffer(blocks, snappy.Encode(nil, chunk))
	}
	return files{"": plain, gzipSuffix: zipped.Bytes(), snappySuffix: blocks}
}

func TestUnfinishedSnapshotGivesWayToTheOneBefore(t *testing.T) {
	steps := history()
	base := files{"snapshot.0": snapshotAfter(t), "log.1": logOf(1, steps...)}
	want := describe(base.load(t))
	for suffix, whole := range compressed(snapshotAfter(t, steps[:8]...)) {
		for length := len(whole); length >= 0; length -= 37 {
			f := maps.Clone(base)
			f["snapshot.8"+suffix] = whole[:length]
			loaded, err := f.write(t).Load(small)
			must(t, err)
			if usedIt := loaded.Snapshot.Zxid == 8; describe(loaded.Tree) != want || usedIt != (length == len(whole)) {
				t.Fatalf("%q cut to %d: used %v and got\n%s", suffix, length, loaded.Snapshot, describe(loaded.Tree))
			}
		}
	}
}

func TestTornLastRecordIsDropped(t *testing.T) {
	steps := history()
	whole, want := logOf(1, steps...), describe(files{"log.1": logOf(1, steps[:len(steps)-1]...)}.load(t))
	for cut := len(trimZeros(logOf(1, steps[:len(steps)-1]...))); cut < len(trimZeros(whole)); cut += 5 {
		for _, padding := range []int{0, 200} {
			torn := append(bytes.Clone(whole[:cut]), make([]byte, padding)...)
			if got := describe(files{"log.1": torn, "log.b": nil}.load(t)); got != want {
				t.Fatalf("cut at %d:\n%s", cut, got)
			}
		}
	}
}

func TestFlippedByteNeverGivesASmallerTree(t *testing.T) {
	steps := history()
	dir := files{"snapshot.4": snapshotAfter(t, steps[:4]...), "log.5": logOf(5, steps[4:8]...), "log.9": logOf(9, steps[8:]...)}.write(t)
	intact, err := dir.Load(small)
	must(t, err)
	lastRecord := len(trimZeros(logOf(9, steps[8:10]...)))
	for _, file := range slices.Concat(dir.Snapshots, dir.Logs) {
		contents, err := os.ReadFile(file.Path)
		must(t, err)
		for i := range contents {
			if file.Zxid == 9 && i >= lastRecord {
				break // This looks like a torn write.
			}
			contents[i] ^= 0x10
			must(t, os.WriteFile(file.Path, contents, 0o600))
			if loaded, err := dir.Load(small); err == nil && describe(loaded.Tree) != describe(intact.Tree) {
				t.Fatalf("%s, byte %d:\n%s", file.Path, i, describe(loaded.Tree))
			} else if err != nil && !strings.Contains(err.Error(), dir.Path()) {
				t.Fatalf("%s, byte %d: no file is named in %q", file.Path, i, err)
			}
			contents[i] ^= 0x10
		}
		must(t, os.WriteFile(file.Path, contents, 0o600))
	}
}

func TestMissingFilesAreRefused(t *testing.T) {
	steps, nextEpoch := history(), wire.NewZxid(1, 1)
	empty, atFour := snapshotAfter(t), snapshotAfter(t, steps[:4]...)
	for want, f := range map[string]files{
		"log.9 at offset 16: transaction 0x9 comes after 0x4": {"snapshot.0": empty, "log.1": logOf(1, steps[:4]...), "log.9": logOf(9, steps[8:]...)},
		"log.9 at offset 16: transaction 0x9 comes after 0x0": {"log.9": logOf(9, steps[8:]...)},
		"has no snapshot":                         {"log.1": logOf(1, openSession().withDigest(1))},
		"snapshot.2 shows transactions up to 0x4": {"snapshot.2": atFour},
		"snapshot.4 shows transactions up to 0x4": {"snapshot.0": empty, "snapshot.4": atFour[:50], "log.1": logOf(1, steps[:2]...)},
		"holds no log":                            {"snapshot.0": empty, "snapshot.2": snapshotAfter(t, steps[:2]...), "snapshot.4": atFour},
		"no snapshot is whole":                    {"snapshot.4": atFour[:50], "log.1": logOf(1, steps...)},
		"one may be missing":                      {"snapshot.4": atFour, "log.100000001": logOf(nextEpoch, openSession().withDigest(1))},
	} {
		if _, err := f.write(t).Load(small); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestStateAtAnEarlierZxid(t *testing.T) {
	steps := history()
	dir := files{"snapshot.0": snapshotAfter(t), "snapshot.3": snapshotAfter(t, steps[:5]...), "log.1": logOf(1, steps...)}.write(t)
	options := small
	options.Until = 4
	loaded, err := dir.Load(options)
	must(t, err)
	if got, want := describe(loaded.Tree), describe(files{"log.1": logOf(1, steps[:4]...)}.load(t)); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestLastWriteIgnoresRestartsAndPurges(t *testing.T) {
	log := logOf(5, history()[4:]...)
	for name, f := range map[string]files{
		"running":   {"snapshot.4": nil, "log.5": log},
		"restarted": {"snapshot.b": nil, "snapshot.200000000": nil, "log.5": log, "log.200000001": nil},
		"purged":    {"snapshot.b.gz": nil},
	} {
		if last, err := f.write(t).LastWrite(); last != 11 || err != nil {
			t.Errorf("%s: got %v, %v", name, last, err)
		}
	}
}

func TestRestorableSnapshotKeepsAZxidThatNoNodeShows(t *testing.T) {
	var out bytes.Buffer
	must(t, WriteRestorable(&out, files{"log.1": logOf(1, create("/a", "", false, 1), openSession())}.load(t)))
	restored, err := ReadSnapshot(bytes.NewReader(out.Bytes()), "it", small)
	must(t, err)
	if restored.Applied() != 2 {
		t.Errorf("got\n%s", describe(restored))
	}
	const zxidTrailer, bothTrailers = 21, 54
	for missing := 1; missing <= bothTrailers; missing++ {
		cut := out.Bytes()[:out.Len()-missing]
		if _, err := ReadSnapshot(bytes.NewReader(cut), "it", small); (err == nil) != (missing == zxidTrailer || missing == bothTrailers) {
			t.Errorf("without its last %d bytes: %v", missing, err)
		}
		files{"snapshot.2": cut}.load(t)
	}

	out.Reset()
	must(t, writeSnapshot(&out, restored, nil, wire.AppendInt64(nil, wire.Zxid(7)))) // as with digest.enabled=false
	if restored, err = ReadSnapshot(&out, "it", small); err != nil || restored.Applied() != 7 {
		t.Errorf("without a digest: %v", err)
	}
}

func TestPasswordIsJavas(t *testing.T) {
	// From new java.util.Random(id ^ 0xB3415C00L).nextBytes.
	if got, want := Password(testSession), "054cc74a37327db215e702e20c73f005"; hex.EncodeToString(got[:]) != want {
		t.Errorf("got %x, want %s", got, want)
	}
}

// FuzzFiles reads arbitrary bytes as a snapshot in each form, as a log and as a record's body.
func FuzzFiles(f *testing.F) {
	for _, seed := range compressed(snapshotAfter(f, history()...)) {
		f.Add(seed)
	}
	f.Add(logOf(1, history()...))
	for _, s := range history() {
		f.Add(logOf(1, s)[fileHeaderSize+recordPrefixSize:])
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		for _, name := range []string{"", gzipSuffix, snappySuffix} {
			if in, err := decompress(name, bytes.NewReader(input)); err == nil {
				_, _ = parseSnapshot(in, name, survey{}, small)
			}
		}
		s := initialState(survey{}, small.Tree)
		replay := func(record logRecord) error {
			var txn Txn
			err := txn.decode(record.body)
			if err == nil {
				s.replay(&txn)
			}
			return err
		}
		_, _ = scanLog(input, replay)
		_ = replay(logRecord{body: input})
		if loaded, err := s.finish(1, small); err == nil && !loaded.Peek("/").Exists() {
			t.Error("the tree has no root")
		}
	})
}
