package apache

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// A snapshot is:
//
//	header    "ZKSN" | int32 2 | int64 -1
//	sessions  int32 count | each: int64 id | int32 timeout
//	ACLs      int32 count | each: int64 id | list
//	nodes     each: path | data | int64 ACL id | stat; then the path "/"
//	seal      int64 Adler-32 of all before it | "/"
//	digest    int64 zxid | int32 2 | int64 digest | seal     (from 3.6, optional)
//	zxid      int64 zxid | seal                              (from 3.9, optional)
const (
	snapshotMagic  = "ZKSN\x00\x00\x00\x02"
	endMark        = "/" // The root's own path is "".
	aclIDSize      = 8
	storedStatSize = 60
)

// aclID refers to a snapshot's table of ACLs.
type aclID int64

// openACLID is not in the table.
const openACLID aclID = -1

var openACL = []wire.ACL{{Perms: wire.PermAll, Scheme: "world", ID: "anyone"}}

// lockedACL stands in for one that is lost. ZooKeeper fails every request for
// such a node, and an empty list would allow all.
var lockedACL = []wire.ACL{{Scheme: "world", ID: "anyone"}}

// The stored ephemeralOwner also marks the other kinds of node.
const (
	containerOwner wire.SessionID = -1 << 63
	ttlOwner       wire.SessionID = -1 << 56
)

func storedOwner(n *tree.Node) wire.SessionID {
	switch n.Kind {
	case tree.Container:
		return containerOwner
	case tree.Expiring:
		return ttlOwner | wire.SessionID(n.TTL.Milliseconds())
	}
	return n.Owner
}

func assignOwner(n *tree.Node, owner wire.SessionID, ttl353 bool) {
	switch {
	case owner == 0:
	case owner == containerOwner:
		n.Kind = tree.Container
	case owner&^tree.MaxTTLMillis == ttlOwner, ttl353 && owner < 0:
		n.Kind, n.TTL = tree.Expiring, time.Duration(owner&tree.MaxTTLMillis)*time.Millisecond
	default:
		n.Kind, n.Owner = tree.Ephemeral, owner
	}
}

// ReadSnapshot loads one uncompressed snapshot, without a log. The tree's zxid
// is the latest that the snapshot shows. Errors call the stream by name.
func ReadSnapshot(in io.Reader, name string, o Options) (*tree.Tree, error) {
	s, err := parseSnapshot(in, name, survey{}, o)
	if err != nil {
		return nil, err
	}
	if s.trailerErr != nil {
		return nil, fmt.Errorf("%s: %w", name, s.trailerErr)
	}
	t, err := s.finish(max(s.end, s.lastZxid), o)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return t, nil
}

// VerifySnapshot reads a snapshot through. One that was cut short gives io.ErrUnexpectedEOF.
func VerifySnapshot(file File, o Options) error {
	_, err := readSnapshotFile(file, survey{}, o)
	return err
}

func readSnapshotFile(file File, v survey, o Options) (*state, error) {
	f, err := os.Open(file.Path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	in, err := decompress(file.Path, f)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Path, err)
	}
	return parseSnapshot(in, file.Path, v, o)
}

func parseSnapshot(r io.Reader, name string, v survey, o Options) (*state, error) {
	in, s := newStream(r), newState(v, o.Tree)
	if !bytes.HasPrefix(in.bytes(fileHeaderSize), []byte(snapshotMagic)) {
		in.fail("not a ZooKeeper snapshot")
	}
	s.readBody(in, name, o)
	if checkSeal(in); in.err != nil {
		return nil, fmt.Errorf("%s at offset %d: %w", name, in.offset, describeCut(in.err))
	}
	s.readEnd(in)
	return s, nil
}

// readBody reads the sessions, the ACLs and the nodes.
func (s *state) readBody(in *stream, name string, o Options) {
	in.each(func() {
		id := wire.SessionID(in.int64())
		s.sessions[id] = time.Duration(in.int32()) * time.Millisecond
	})
	acls := map[aclID][]wire.ACL{openACLID: openACL}
	in.each(func() {
		id, acl := aclID(in.int64()), []wire.ACL{}
		in.each(func() { acl = append(acl, wire.ACL{Perms: wire.Perm(in.int32()), Scheme: in.text(), ID: in.text()}) })
		acls[id] = acl
	})
	s.readNodes(in, acls, "reading "+name, o)
}

func describeCut(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("the snapshot is cut short: %w", err)
	}
	return err
}

func (s *state) readNodes(in *stream, acls map[aclID][]wire.ACL, stage string, o Options) {
	var record, nextRecord []byte
	record, path := readPath(in, record)
	for count := 1; path != endMark; count++ {
		record = in.appendBuffer(record)
		record = append(record, in.bytes(aclIDSize+storedStatSize)...)
		var next string
		if nextRecord, next = readPath(in, nextRecord); in.err != nil {
			return
		}
		// ZooKeeper writes depth first, so a node's children come right after it.
		n := decodeNode(record, acls, o.TTL353)
		if !s.receive(&n, n.Created == 0 && tree.Parent(next) != n.Path) {
			in.fail("node %q comes without its parent", path)
		}
		o.report(stage, count)
		record, nextRecord, path = nextRecord, record, next
	}
}

// readPath begins a node's record in buffer[:0], from which the path is borrowed.
func readPath(in *stream, buffer []byte) (record []byte, path string) {
	record = in.appendBuffer(buffer[:0])
	d := wire.NewDecoder(record)
	path, _ = d.BorrowText()
	return record, path
}

// decodeNode borrows the path and data. It leaves the ACL nil if its id is newer
// than the table. The log then has it.
func decodeNode(record []byte, acls map[aclID][]wire.ACL, ttl353 bool) tree.Node {
	d := wire.NewDecoder(record)
	path, _ := d.BorrowText()
	n := tree.Node{Path: cmp.Or(path, "/"), Data: d.Buffer(), ACL: acls[aclID(d.Int64())]}
	n.Czxid, n.Mzxid, n.Ctime, n.Mtime = wire.Zxid(d.Int64()), wire.Zxid(d.Int64()), d.Int64(), d.Int64()
	n.Version, n.Created, n.Aversion = d.Int32(), d.Int32(), d.Int32()
	assignOwner(&n, wire.SessionID(d.Int64()), ttl353)
	n.Pzxid = wire.Zxid(d.Int64())
	return n
}

func checkSeal(in *stream) {
	want := int64(in.checksum())
	if got := in.int64(); got != want || in.text() != endMark {
		in.fail("the snapshot has the wrong checksum")
	}
}

// readEnd takes from the trailers the zxid at which writing ended. They have no
// tags, but where the digest's has a version, the other has the zeros of its seal.
func (s *state) readEnd(in *stream) {
	for in.hasMore() {
		zxid, sum := wire.Zxid(in.int64()), in.checksum()
		if in.int32() == digestVersion {
			in.int64()
			if checkSeal(in); in.err == nil && zxid != 0 {
				s.end, s.endIsExact = max(s.end, zxid), true
			}
		} else if uint32(in.int32()) == sum && in.text() == endMark {
			s.lastZxid = zxid
		} else {
			in.fail("the snapshot has the wrong checksum")
		}
	}
	s.trailerErr = describeCut(in.err)
}
