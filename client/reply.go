package client

import (
	"bytes"

	"github.com/zabra/zabra/wire"
)

// decodeResult reads the body of a successful reply. The result shares no
// memory with it. The rarer replies borrow the fields that fit them.
func (c *Client) decodeResult(d *wire.Decoder, r *request, into *Result) {
	switch r.op {
	case wire.OpCreate2, wire.OpCreateContainer, wire.OpCreateTTL:
		into.Path, into.Stat = c.root.strip(d.Text()), d.Stat()
	case wire.OpGetData, wire.OpReconfig:
		into.Data, into.Stat = bytes.Clone(d.Buffer()), d.Stat()
	case wire.OpExists, wire.OpSetData, wire.OpSetACL:
		into.Stat = d.Stat()
	case wire.OpGetACL:
		into.ACL, into.Stat = d.ACLs(), d.Stat()
	case wire.OpGetChildren2:
		into.Children, into.Stat = d.Texts(), d.Stat()
	case wire.OpGetChildren, wire.OpGetEphemerals:
		into.Children = d.Texts()
	case wire.OpGetAllChildrenNumber:
		into.Stat.NumChildren = d.Int32()
	case wire.OpSASL:
		into.Data = bytes.Clone(d.Buffer())
	case wire.OpWhoAmI:
		n, _ := d.Count(8)
		for range n {
			into.ACL = append(into.ACL, ACL{Scheme: d.Text(), ID: d.Text()})
		}
	case wire.OpMulti, wire.OpMultiRead:
		c.decodeParts(d, r, into)
	default:
	}
}

func (c *Client) decodeParts(d *wire.Decoder, r *request, into *Result) {
	into.Results = make([]Result, len(r.parts))
	failed := false
	for i := range r.parts {
		part, result := &r.parts[i], &into.Results[i]
		switch header := d.MultiHeader(); {
		case header.Done:
			d.Fail()
		case header.Op == wire.OpError:
			failed = true
			if code := wire.Code(d.Int32()); code != wire.OK {
				result.Err = part.failure(code)
			}
			if r.op == wire.OpMulti && into.Err == nil {
				into.Err = result.Err
			}
		case part.creates() && header.Op == wire.OpCreate: // ZooKeeper 3.8 leaves out the Stat.
			result.Path = c.root.strip(d.Text())
		case header.Op == part.op, part.creates() && header.Op == wire.OpCreate2:
			c.decodeResult(d, part, result)
		default:
			d.Fail()
		}
	}
	if !d.MultiHeader().Done || r.op == wire.OpMulti && failed && into.Err == nil {
		d.Fail()
	}
}
