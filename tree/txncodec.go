package tree

import (
	"errors"
	"math"
	"time"

	"github.com/zabra/zabra/wire"
)

var errMalformedTxn = errors.New("malformed transaction")

// AppendTxn appends a transaction, without its zxid. Fields are Jute's, except
// that a num is a signed varint:
//
//	txn           num op | num code | long time | long session | long conn | num seq | rest
//	rest          if code is 0: num count | effects; else: num steps | num failedStep
//	effect        byte kind | the fields of that kind:
//	Create        str path | buf data | vec<ACL> | num mode | bool withStat | num parentCreated | num ttl in ms
//	Delete        str path
//	SetData       str path | buf data | num version
//	SetACL        str path | vec<ACL> | num aversion
//	PutSession    num timeout in ms | 16 bytes password
//	SetFeatureLevel  num level
//	SetCreated    str path | num created
//	kind 10       buf client: the transaction's Client
//	Check, CloseSession have no fields
func AppendTxn(b []byte, txn *Txn) []byte {
	b = appendNum(appendNum(b, txn.Op), txn.Code)
	b = wire.AppendInt64(wire.AppendInt64(wire.AppendInt64(b, txn.Time), txn.Session), int64(txn.Conn))
	b = appendNum(b, txn.Seq)
	if txn.Code != wire.OK {
		return appendNum(appendNum(b, txn.Steps), txn.FailedStep)
	}
	if len(txn.Client) == 0 {
		b = appendNum(b, len(txn.Effects))
	} else {
		b = wire.AppendBuffer(append(appendNum(b, len(txn.Effects)+1), byte(describeClient)), txn.Client)
	}
	for i := range txn.Effects {
		b = appendEffect(b, txn, &txn.Effects[i])
	}
	return b
}

func appendEffect(b []byte, txn *Txn, e *Effect) []byte {
	b = append(b, byte(e.Kind))
	switch e.Kind {
	case Create:
		b = append(wire.AppendBuffer(wire.AppendString(b, e.Path), e.Data), e.ACL...)
		b = wire.AppendBool(appendNum(b, e.Mode), e.WithStat)
		b = appendNum(appendNum(b, e.ParentCreated), e.TTL.Milliseconds())
	case Delete:
		b = wire.AppendString(b, e.Path)
	case SetData:
		b = appendNum(wire.AppendBuffer(wire.AppendString(b, e.Path), e.Data), e.Version)
	case SetACL:
		b = appendNum(append(wire.AppendString(b, e.Path), e.ACL...), e.Version)
	case PutSession:
		b = append(appendNum(b, txn.Timeout.Milliseconds()), txn.Password[:]...)
	case SetFeatureLevel:
		b = appendNum(b, txn.Level)
	case SetCreated:
		b = appendNum(wire.AppendString(b, e.Path), e.ParentCreated)
	}
	return b
}

// DecodeTxn decodes the first transaction of b into txn, reusing its Effects,
// and returns the bytes that follow. The result borrows from b.
func DecodeTxn(b []byte, zxid wire.Zxid, txn *Txn) (rest []byte, err error) {
	d := decoder{wire.NewDecoder(b)}
	txn.Reset()
	txn.Zxid, txn.Op, txn.Code = zxid, wire.Op(d.num32()), wire.Code(d.num32())
	txn.Time, txn.Session, txn.Conn, txn.Seq = d.Int64(), wire.SessionID(d.Int64()), ConnID(d.Int64()), d.seq()
	if txn.Code != wire.OK {
		txn.Steps = int32(d.numWithin(0, math.MaxInt32))
		txn.FailedStep = int32(d.numWithin(0, int64(max(txn.Steps-1, 0))))
	} else {
		for count := d.numWithin(0, math.MaxInt32); count > 0 && d.Err() == nil; count-- {
			txn.Effects = append(txn.Effects, Effect{})
			d.effect(txn, &txn.Effects[len(txn.Effects)-1])
		}
	}
	if d.Err() != nil {
		return nil, errMalformedTxn
	}
	return d.Rest(), nil
}

// Reset empties the transaction. It keeps the room for effects, unless that is unusually large.
func (txn *Txn) Reset() {
	*txn = Txn{Effects: emptied(txn.Effects)}
}

func (d *decoder) effect(txn *Txn, e *Effect) {
	switch e.Kind = EffectKind(d.byte()); e.Kind {
	case Create:
		e.Path, e.Data, e.ACL = d.path(), d.Buffer(), d.acl()
		e.Mode, e.WithStat = wire.CreateMode(d.numWithin(0, int64(wire.ModeSequentialTTL))), d.Bool()
		e.ParentCreated, e.TTL = d.num32(), time.Duration(d.numWithin(0, MaxTTLMillis))*time.Millisecond
		if !wire.ValidPath(e.Path) || IsReserved(e.Path) {
			d.Fail()
		}
	case Delete:
		if e.Path = d.path(); IsReserved(e.Path) {
			d.Fail()
		}
	case SetData:
		e.Path, e.Data, e.Version = d.path(), d.Buffer(), d.num32()
	case SetACL:
		e.Path, e.ACL, e.Version = d.path(), d.acl(), d.num32()
	case PutSession:
		txn.Timeout = time.Duration(d.num32()) * time.Millisecond
		copy(txn.Password[:], d.Bytes(wire.PasswordSize))
	case SetFeatureLevel:
		txn.Level = d.level()
	case SetCreated:
		e.Path, e.ParentCreated = d.path(), d.num32()
	case describeClient:
		if txn.Client, txn.Effects = d.Buffer(), txn.Effects[:len(txn.Effects)-1]; len(txn.Client) == 0 {
			d.Fail()
		}
	case Check, CloseSession:
	default:
		d.Fail()
	}
}
