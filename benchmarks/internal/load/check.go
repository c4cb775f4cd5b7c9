package load

import (
	"errors"
	"fmt"

	"github.com/zabra/zabra/benchmarks/internal/raw"
	"github.com/zabra/zabra/wire"
)

// checker judges one session's replies, in order.
type checker struct {
	data                *Dataset
	own                 string // The node that this session churns.
	ownName             string
	script              *script // It has just given the request whose reply is checked.
	path                []byte
	values              valueChecker
	lastZxid, lastWrite wire.Zxid
}

func (c *checker) check(op wire.Op, node int, reply *raw.Reply) error {
	err := reply.Err()
	if err == nil && reply.Zxid < c.lastZxid {
		err = fmt.Errorf("the zxid went back from %v to %v", c.lastZxid, reply.Zxid)
	}
	if err == nil {
		err = c.checkBody(op, node, reply)
	}
	if err == nil && (reply.Body.Err() != nil || len(reply.Body.Rest()) > 0) {
		err = errors.New("the body has the wrong length")
	}
	if err != nil {
		return fmt.Errorf("wrong reply to %v %s: %w", op, c.pathOf(op, node), err)
	}
	c.lastZxid = reply.Zxid
	return nil
}

func (c *checker) pathOf(op wire.Op, node int) string {
	switch op {
	case wire.OpCreate, wire.OpDelete:
		return c.own
	case wire.OpGetChildren, wire.OpGetChildren2, wire.OpMulti:
		return c.data.Parent(node)
	}
	return c.data.Path(node)
}

func (c *checker) checkBody(op wire.Op, node int, reply *raw.Reply) error {
	body := &reply.Body
	if c.data.Canned {
		node = 0
	}
	switch op {
	case wire.OpDelete:
		return nil
	case wire.OpCreate:
		if path, _ := body.BorrowText(); path != c.own {
			return fmt.Errorf("it created %q", path)
		}
		return nil
	case wire.OpGetChildren:
		_, err := c.data.checkNames(node, body)
		return err
	case wire.OpGetChildren2:
		_, err := c.data.CheckListing(node, body)
		return err
	case wire.OpMulti:
		return c.checkMulti(body)
	case wire.OpGetData:
		if !c.values.matches(body.Buffer(), c.data.ValueSize, node) {
			return errors.New("the value was never written to this node")
		}
	}
	return c.checkStat(op, body)
}

func (c *checker) checkStat(op wire.Op, body *wire.Decoder) error {
	stat := body.Stat()
	if int(stat.DataLength) != c.data.ValueSize {
		return fmt.Errorf("dataLength is %d, want %d", stat.DataLength, c.data.ValueSize)
	}
	if op == wire.OpSetData {
		if stat.Mzxid <= c.lastWrite {
			return fmt.Errorf("mzxid %v is not after the previous write's, %v", stat.Mzxid, c.lastWrite)
		}
		c.lastWrite = stat.Mzxid
	}
	return nil
}
