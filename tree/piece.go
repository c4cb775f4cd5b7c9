package tree

import (
	"errors"
	"time"

	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/wire"
)

// The kinds of record in a piece.
const (
	sessionRecord = iota + 1
	aclRecord
	nodeRecord
	levelRecord
	clientRecord
)

// Copier encodes a tree in pieces, while transactions go on. One goroutine uses
// it. The same tree, and the same transactions between the same calls, give the
// same bytes.
//
// A piece stands alone, and is a run of records. Fields are Jute's, except that a
// num is a signed varint:
//
//	session  byte 1 | long id | num timeout in ms | 16 bytes password | long owner | num seq
//	ACL      byte 2 | vec<ACL>
//	node     byte 3 | str path | buf data | num ACL, counting this piece's ACL records from 0 |
//	         num czxid | num mzxid − czxid | num pzxid − czxid | num ctime | num mtime − ctime |
//	         num version | num aversion | num created | byte kind | num owner, or TTL in ms, or 0
//	level    byte 4 | num feature level, if it is above 1
//	client   byte 5 | long id of the session before it | buf client; from level 2
type Copier struct {
	pieceSize int
	level     wire.FeatureLevel // feature.Base once it is encoded
	sessions  []Session         // not yet encoded
	clients   map[wire.SessionID]string
	walker    *walker
	acls      map[*sharedACL]int // of the current piece
}

// NewCopier starts a copy. Read Applied before calling it, and again after the last piece.
func (t *Tree) NewCopier() *Copier {
	return &Copier{
		pieceSize: t.pieceSize, level: t.FeatureLevel(), sessions: t.Sessions(), clients: t.clients(),
		walker: newWalker(t), acls: map[*sharedACL]int{},
	}
}

// Next returns the next piece, built in buf[:0], and whether to call again. The
// last piece, which comes with false, may be empty. No lock is held for longer
// than it takes to note a few hundred pointers.
func (c *Copier) Next(buf []byte) (piece []byte, more bool) {
	piece = buf[:0]
	if c.level > feature.Base {
		piece, c.level = appendNum(append(piece, levelRecord), c.level), feature.Base
	}
	for ; len(c.sessions) > 0; c.sessions = c.sessions[1:] {
		if len(piece) >= max(c.pieceSize, 1) {
			return piece, true
		}
		s := &c.sessions[0]
		piece = appendSession(piece, s)
		if client := c.clients[s.ID]; client != "" {
			piece = wire.AppendString(wire.AppendInt64(append(piece, clientRecord), s.ID), client)
		}
	}
	clear(c.acls)
	// The longest ACL is not counted, or one huge list could be repeated for each node that has it.
	for longestACL := 0; ; {
		stored, acl := c.walker.next()
		if acl == nil {
			return piece, false
		}
		index, known := c.acls[acl]
		if !known {
			index, longestACL = len(c.acls), max(longestACL, len(acl.encoded))
			c.acls[acl] = index
			piece = append(append(piece, aclRecord), acl.encoded...)
		}
		if piece = appendNode(piece, &stored, index); len(piece)-longestACL >= c.pieceSize {
			return piece, true
		}
	}
}

func appendSession(b []byte, s *Session) []byte {
	b = appendNum(wire.AppendInt64(append(b, sessionRecord), s.ID), s.Timeout.Milliseconds())
	return appendNum(wire.AppendInt64(append(b, s.Password[:]...), int64(s.Owner)), s.Seq)
}

func (d *decoder) session() Session {
	s := Session{ID: wire.SessionID(d.Int64()), Timeout: time.Duration(d.num32()) * time.Millisecond}
	copy(s.Password[:], d.Bytes(wire.PasswordSize))
	s.Owner, s.Seq = ConnID(d.Int64()), d.seq()
	return s
}

func (d *decoder) client() (wire.SessionID, []byte) { return wire.SessionID(d.Int64()), d.Buffer() }

func appendNode(b []byte, n *Node, acl int) []byte {
	b = appendNum(wire.AppendBuffer(wire.AppendString(append(b, nodeRecord), n.Path), n.Data), acl)
	b = appendNum(appendNum(appendNum(b, n.Czxid), n.Mzxid-n.Czxid), n.Pzxid-n.Czxid)
	b = appendNum(appendNum(b, n.Ctime), n.Mtime-n.Ctime)
	b = appendNum(appendNum(appendNum(b, n.Version), n.Aversion), n.Created)
	return appendNum(append(b, byte(n.Kind)), n.lifetime())
}

// node returns nil if the record is malformed.
func (d *decoder) node(acls []*sharedACL) *node {
	var n Node
	if acl := d.storedNode(&n, len(acls)); d.Err() == nil {
		return newNode(&n, acls[acl])
	}
	return nil
}

// storedNode fills n, except for its ACL, and returns which of so many that is.
func (d *decoder) storedNode(n *Node, acls int) (acl int64) {
	*n = Node{Path: d.path(), Data: d.Buffer()}
	acl = d.numWithin(0, int64(acls-1))
	n.Czxid = wire.Zxid(d.num())
	n.Mzxid, n.Pzxid = n.Czxid+wire.Zxid(d.num()), n.Czxid+wire.Zxid(d.num())
	n.Ctime = d.num()
	n.Mtime = n.Ctime + d.num()
	n.Version, n.Aversion, n.Created, n.Kind = d.num32(), d.num32(), d.num32(), Kind(d.byte())
	n.setLifetime(d.num())
	if d.Err() != nil || !n.valid() {
		d.Fail()
	}
	return acl
}

// ScanPiece shows the nodes of a piece, and each session's last Txn.Client, without
// building a tree. Paths, data and clients are borrowed. ACLs may be kept.
func ScanPiece(piece []byte, visitNode func(*Node), visitClient func(wire.SessionID, []byte)) error {
	var n Node
	var acls [][]wire.ACL
	d := decoder{wire.NewDecoder(piece)}
	for len(d.Rest()) > 0 && d.Err() == nil {
		switch d.byte() {
		case nodeRecord:
			if acl := d.storedNode(&n, len(acls)); d.Err() == nil {
				n.ACL = acls[acl]
				visitNode(&n)
			}
		case aclRecord:
			acls = append(acls, d.ACLs())
		case sessionRecord:
			d.session()
		case clientRecord:
			if id, client := d.client(); d.Err() == nil {
				visitClient(id, client)
			}
		case levelRecord:
			d.level()
		default:
			d.Fail()
		}
	}
	if d.Err() != nil {
		return errors.New("malformed record in a piece of the tree")
	}
	return nil
}

func (s *Node) valid() bool {
	if s.Kind == Expiring && (s.TTL < 0 || s.TTL.Milliseconds() > MaxTTLMillis) {
		return false
	}
	return s.Kind <= Expiring && wire.ValidPath(s.Path) && (s.Kind == Persistent || !IsReserved(s.Path))
}
