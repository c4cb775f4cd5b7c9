package apache

import (
	"bytes"
	"fmt"
	"hash/adler32"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

const testSession wire.SessionID = 0x100_0000_0000_0001

// step is a transaction's type and payload.
type step struct {
	op      wire.Op
	payload []byte
}

func create(path, data string, ephemeral bool, parentCreated int32) step {
	b := wire.AppendACLs(wire.AppendBuffer(wire.AppendString(nil, path), []byte(data)), openACL)
	return step{wire.OpCreate, wire.AppendInt32(wire.AppendBool(b, ephemeral), parentCreated)}
}

func setData(path, data string, version int32) step {
	return step{wire.OpSetData, wire.AppendInt32(wire.AppendString(wire.AppendString(nil, path), data), version)}
}

func remove(path string) step { return step{wire.OpDelete, wire.AppendString(nil, path)} }

func failed(code wire.Code) step { return step{wire.OpError, wire.AppendInt32(nil, code)} }

func openSession() step { return step{wire.OpCreateSession, wire.AppendInt32(nil, int32(4000))} }

func multi(steps ...step) step {
	b := wire.AppendInt32(nil, int32(len(steps)))
	for _, s := range steps {
		b = wire.AppendBuffer(wire.AppendInt32(b, s.op), s.payload)
	}
	return step{wire.OpMulti, b}
}

func (s step) withDigest(digest uint64) step {
	s.payload = wire.AppendInt64(wire.AppendInt32(bytes.Clone(s.payload), int32(digestVersion)), int64(digest))
	return s
}

// logOf numbers the steps from first.
func logOf(first wire.Zxid, steps ...step) []byte {
	b := wire.AppendInt64([]byte(logMagic), int64(0))
	for i, s := range steps {
		zxid := first + wire.Zxid(i)
		body := wire.AppendInt64(wire.AppendInt32(wire.AppendInt64(nil, testSession), int32(zxid)), zxid)
		body = append(wire.AppendInt32(wire.AppendInt64(body, 1000+zxid), s.op), s.payload...)
		b = append(wire.AppendBuffer(wire.AppendInt64(b, int64(adler32.Checksum(body))), body), recordEnd)
	}
	return append(b, make([]byte, 40)...)
}

type files map[string][]byte

func (f files) write(t testing.TB) *Directory {
	t.Helper()
	root := t.TempDir()
	must(t, os.Mkdir(filepath.Join(root, Subdirectory), 0o700))
	for name, contents := range f {
		must(t, os.WriteFile(filepath.Join(root, Subdirectory, name), contents, 0o600))
	}
	dir, err := List(root, "")
	must(t, err)
	return dir
}

var small = Options{Tree: tree.Options{Shards: 1}}

func (f files) load(t testing.TB) *tree.Tree {
	t.Helper()
	loaded, err := f.write(t).Load(small)
	must(t, err)
	return loaded.Tree
}

// snapshotAfter is the exact snapshot of a history that begins at zxid 1.
func snapshotAfter(t testing.TB, steps ...step) []byte {
	t.Helper()
	var out bytes.Buffer
	must(t, WriteSnapshot(&out, files{"log.1": logOf(1, steps...)}.load(t), nil))
	return out.Bytes()
}

func describe(t *tree.Tree) string {
	var text strings.Builder
	fmt.Fprintf(&text, "at %v, sessions %v\n", t.Applied(), t.Sessions())
	for n := range t.Walk() {
		fmt.Fprintf(&text, "%+v\n", n)
	}
	return text.String()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
