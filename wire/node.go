package wire

import (
	"encoding/binary"
	"slices"
)

// AnyVersion, as an expected version, matches every node.
const AnyVersion = -1

// Stat is a node's metadata as clients see it. Times are milliseconds since 1970.
type Stat struct {
	Czxid, Mzxid                Zxid
	Ctime, Mtime                int64
	Version, Cversion, Aversion int32
	EphemeralOwner              SessionID
	DataLength, NumChildren     int32
	Pzxid                       Zxid
}

// AppendStat appends a Stat.
func AppendStat(b []byte, s *Stat) []byte {
	start := len(b)
	b = slices.Grow(b, StatSize)[:start+StatSize]
	out := (*[StatSize]byte)(b[start:])
	binary.BigEndian.PutUint64(out[0:], uint64(s.Czxid))
	binary.BigEndian.PutUint64(out[8:], uint64(s.Mzxid))
	binary.BigEndian.PutUint64(out[16:], uint64(s.Ctime))
	binary.BigEndian.PutUint64(out[24:], uint64(s.Mtime))
	binary.BigEndian.PutUint32(out[32:], uint32(s.Version))
	binary.BigEndian.PutUint32(out[36:], uint32(s.Cversion))
	binary.BigEndian.PutUint32(out[40:], uint32(s.Aversion))
	binary.BigEndian.PutUint64(out[44:], uint64(s.EphemeralOwner))
	binary.BigEndian.PutUint32(out[52:], uint32(s.DataLength))
	binary.BigEndian.PutUint32(out[56:], uint32(s.NumChildren))
	binary.BigEndian.PutUint64(out[60:], uint64(s.Pzxid))
	return b
}

// Stat reads a Stat.
func (d *Decoder) Stat() Stat {
	return Stat{
		Czxid: Zxid(d.Int64()), Mzxid: Zxid(d.Int64()),
		Ctime: d.Int64(), Mtime: d.Int64(),
		Version: d.Int32(), Cversion: d.Int32(), Aversion: d.Int32(),
		EphemeralOwner: SessionID(d.Int64()),
		DataLength:     d.Int32(), NumChildren: d.Int32(),
		Pzxid: Zxid(d.Int64()),
	}
}

// Perm is a set of permissions.
type Perm int32

// The five permissions.
const (
	PermRead Perm = 1 << iota
	PermWrite
	PermCreate
	PermDelete
	PermAdmin
	PermAll = PermRead | PermWrite | PermCreate | PermDelete | PermAdmin
)

// String spells the permissions as zkCli does, such as "cdrwa".
func (p Perm) String() string {
	var letters []byte
	for i, perm := range []Perm{PermCreate, PermDelete, PermRead, PermWrite, PermAdmin} {
		if p&perm != 0 {
			letters = append(letters, "cdrwa"[i])
		}
	}
	return string(letters)
}

// ACL is one entry of a node's access control list.
type ACL struct {
	Perms      Perm
	Scheme, ID string
}

// AppendACLs appends an access control list.
func AppendACLs(b []byte, acl []ACL) []byte {
	b = AppendInt32(b, int32(len(acl)))
	for _, entry := range acl {
		b = AppendString(AppendString(AppendInt32(b, entry.Perms), entry.Scheme), entry.ID)
	}
	return b
}

// ACLs copies an access control list. Null reads as empty, here and in its strings.
func (d *Decoder) ACLs() []ACL {
	n, _ := d.Count(12)
	acl := make([]ACL, n)
	for i := range acl {
		acl[i] = ACL{Perms: Perm(d.Int32()), Scheme: d.Text(), ID: d.Text()}
	}
	return acl
}

// CreateMode is the kind of node that a create asks for. It is an enumeration, not bits.
type CreateMode int32

// The kinds of node.
const (
	ModePersistent CreateMode = iota
	ModeEphemeral
	ModeSequential
	ModeEphemeralSequential
	ModeContainer
	ModeTTL
	ModeSequentialTTL
)

// IsEphemeral reports whether the node ends with its session.
func (m CreateMode) IsEphemeral() bool { return m == ModeEphemeral || m == ModeEphemeralSequential }

// IsSequential reports whether the server appends a number to the name.
func (m CreateMode) IsSequential() bool {
	return m == ModeSequential || m == ModeEphemeralSequential || m == ModeSequentialTTL
}

// HasTTL reports whether the node ends after a time without changes.
func (m CreateMode) HasTTL() bool { return m == ModeTTL || m == ModeSequentialTTL }
