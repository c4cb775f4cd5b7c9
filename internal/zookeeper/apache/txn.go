package apache

import (
	"bytes"
	"fmt"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// Txn is one record of ZooKeeper's log.
type Txn struct {
	Zxid    wire.Zxid
	Time    int64
	Session wire.SessionID
	Xid     wire.Xid // of the request
	Op      wire.Op
	// Code is not OK for a failed write, which has no Changes.
	Code wire.Code
	// Changes has one entry, or one for each step of a multi. A session's close
	// has a delete for each ephemeral that it lists, before its own entry.
	Changes []Change
	// Steps and FailedStep describe a multi that failed, as in tree.Txn.
	Steps, FailedStep int32

	digest    uint64
	hasDigest bool
	// fingerprint covers all but the digest, which a second copy of the record may lack.
	fingerprint uint64
}

// Change is one step of a Txn. Op says which fields count; every kind of
// create is OpCreate, and the reaper's delete is OpDelete.
type Change struct {
	Op      wire.Op
	Path    string
	Data    []byte
	ACL     []wire.ACL
	Version int32 // of the data, or of the ACL
	Kind    tree.Kind
	// Lifetime is a TTL, or a session's timeout.
	Lifetime time.Duration

	parentCreated int32 // -1 if the record does not say
}

const (
	txnHeaderSize = 32
	digestSize    = 12
	digestVersion = 2
)

// decode copies all that it keeps, and reuses only the list of changes.
func (t *Txn) decode(body []byte) error {
	d := wire.NewDecoder(body)
	*t = Txn{Session: wire.SessionID(d.Int64()), Changes: t.Changes[:0]}
	t.Xid = wire.Xid(d.Int32())
	t.Zxid, t.Time, t.Op = wire.Zxid(d.Int64()), d.Int64(), wire.Op(d.Int32())

	switch t.Op {
	case wire.OpMulti:
		t.decodeMulti(&d)
	case wire.OpCloseSession:
		t.decodeClose(&d)
	default:
		t.decodeChange(t.Op, &d)
	}
	t.fingerprint = xxhash.Sum64(body[:len(body)-len(d.Rest())])
	if len(d.Rest()) == digestSize && d.Int32() == digestVersion {
		t.digest, t.hasDigest = uint64(d.Int64()), true
	}
	if d.Err() != nil {
		return fmt.Errorf("transaction %v of type %d is malformed or of an unknown type", t.Zxid, t.Op)
	}
	if t.Code != wire.OK {
		t.Changes = t.Changes[:0] // The steps before a multi's failure are logged too.
	}
	return nil
}

func (t *Txn) decodeMulti(d *wire.Decoder) {
	steps, _ := d.Count(8)
	for i := range steps {
		failedWith := t.Code
		op := wire.Op(d.Int32())
		step := wire.NewDecoder(d.Buffer())
		if t.decodeChange(op, &step); step.Err() != nil {
			d.Fail()
			return
		}
		if t.Code != failedWith {
			t.Steps, t.FailedStep = int32(steps), int32(i)
		}
	}
}

func (t *Txn) decodeClose(d *wire.Decoder) {
	// A list of one path is 12 bytes long too, but begins with 1.
	onlyDigest := len(d.Rest()) == digestSize && bytes.HasPrefix(d.Rest(), wire.AppendInt32(nil, int32(digestVersion)))
	if len(d.Rest()) > 0 && !onlyDigest {
		for _, path := range d.Texts() {
			t.Changes = append(t.Changes, Change{Op: wire.OpDelete, Path: path})
		}
	}
	t.Changes = append(t.Changes, Change{Op: wire.OpCloseSession})
}

func (t *Txn) decodeChange(op wire.Op, d *wire.Decoder) {
	c := Change{Op: op}
	switch op {
	case wire.OpError:
		// Steps around a multi's failure hold 0 or -2; keep the real cause.
		if code := wire.Code(d.Int32()); t.Code == wire.OK || t.Code == wire.ErrRuntimeInconsistency {
			if t.Code = code; code == wire.OK {
				t.Code = wire.ErrRuntimeInconsistency
			}
		}
		return
	case wire.OpCreateSession:
		c.Lifetime = time.Duration(d.Int32()) * time.Millisecond
	case wire.OpCreate, wire.OpCreate2, wire.OpCreateContainer, wire.OpCreateTTL:
		c = decodeCreate(op, d)
	case wire.OpDelete, wire.OpDeleteContainer:
		c = Change{Op: wire.OpDelete, Path: d.Text()}
	case wire.OpSetData, wire.OpReconfig:
		c = Change{Op: wire.OpSetData, Path: d.Text(), Data: bytes.Clone(d.Buffer()), Version: d.Int32()}
	case wire.OpSetACL:
		c.Path, c.ACL, c.Version = d.Text(), d.ACLs(), d.Int32()
	case wire.OpCheck:
		c.Path, c.Version = d.Text(), d.Int32()
	default:
		d.Fail()
	}
	t.Changes = append(t.Changes, c)
}

func decodeCreate(op wire.Op, d *wire.Decoder) Change {
	c := Change{Op: wire.OpCreate, Path: d.Text(), Data: bytes.Clone(d.Buffer()), ACL: d.ACLs(), parentCreated: -1}
	switch {
	case op == wire.OpCreateContainer:
		c.Kind = tree.Container
	case op == wire.OpCreateTTL:
		c.Kind = tree.Expiring
	case d.Bool():
		c.Kind = tree.Ephemeral
	}
	if len(d.Rest()) > 0 {
		c.parentCreated = d.Int32()
	}
	if op == wire.OpCreateTTL {
		c.Lifetime = time.Duration(d.Int64()) * time.Millisecond
	}
	return c
}
