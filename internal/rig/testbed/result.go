package testbed

import (
	"errors"
	"fmt"

	"github.com/zabra/zabra/wire"
)

// ErrProtocol marks a reply that no correct server sends.
var ErrProtocol = errors.New("protocol violation")

// Result is a decoded reply, or a part of one. Op says which fields are set.
type Result struct {
	Op   wire.Op
	Zxid wire.Zxid
	Code wire.Code
	Path string
	Data []byte
	Stat wire.Stat
	ACL  []wire.ACL
	// Names holds children, ephemerals, or identities as "scheme:name".
	Names []string
	Count int32
	Parts []Result
}

// Err returns the result's code, or that of the part which failed a multi, or nil.
func (r Result) Err() error {
	if r.Code != wire.OK {
		return r.Code
	}
	if r.Op == wire.OpMulti {
		for _, part := range r.Parts {
			if part.Code != wire.OK {
				return part.Code
			}
		}
	}
	return nil
}

// Decode reads the reply to a request with the given opcode. Unless its code is
// an error, the body must be exactly what the opcode calls for.
func (r Reply) Decode(op wire.Op) (Result, error) {
	result := Result{Op: op, Zxid: r.Zxid, Code: r.Code}
	if r.Code != wire.OK {
		return result, nil
	}
	d := wire.NewDecoder(r.Body)
	result.decode(&d)
	if op == wire.OpMulti || op == wire.OpMultiRead {
		for h := d.MultiHeader(); !h.Done; h = d.MultiHeader() {
			part := Result{Op: h.Op, Code: h.Code}
			part.decode(&d)
			result.Parts = append(result.Parts, part)
		}
	}
	if d.Err() != nil || len(d.Rest()) > 0 {
		return result, fmt.Errorf("%w: the reply to %v has the body %.200x", ErrProtocol, op, r.Body)
	}
	return result, nil
}

func (r *Result) decode(d *wire.Decoder) {
	switch r.Op {
	case wire.OpCreate, wire.OpSync:
		r.Path = d.Text()
	case wire.OpCreate2, wire.OpCreateContainer, wire.OpCreateTTL:
		r.Path, r.Stat = d.Text(), d.Stat()
	case wire.OpExists, wire.OpSetData, wire.OpSetACL:
		r.Stat = d.Stat()
	case wire.OpGetData, wire.OpReconfig:
		r.Data, r.Stat = d.Buffer(), d.Stat()
	case wire.OpGetACL:
		r.ACL, r.Stat = d.ACLs(), d.Stat()
	case wire.OpGetChildren, wire.OpGetEphemerals:
		r.Names = d.Texts()
	case wire.OpGetChildren2:
		r.Names, r.Stat = d.Texts(), d.Stat()
	case wire.OpGetAllChildrenNumber, wire.OpAddWatch:
		r.Count = d.Int32()
	case wire.OpSASL:
		r.Data = d.Buffer()
	case wire.OpWhoAmI:
		n, _ := d.Count(8)
		for range n {
			r.Names = append(r.Names, d.Text()+":"+d.Text())
		}
	case wire.OpError:
		if wire.Code(d.Int32()) != r.Code {
			d.Fail()
		}
	}
}
