package load

import (
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/zabra/zabra/benchmarks/internal/raw"
	"github.com/zabra/zabra/wire"
)

// A multi is shaped like ClickHouse's: two creates and a setData in one parent,
// then deletes of the two nodes that the session's previous multi created.
var multiOps = [...]wire.Op{wire.OpCreate, wire.OpCreate, wire.OpSetData, wire.OpDelete, wire.OpDelete}

// pair is the two nodes that a session's nth multi creates, beside a node of the
// dataset. Multis count from 1.
type pair struct{ nth, beside int }

// appendPath appends the path of one of the two. Own is a name unique to the session.
func (p pair) appendPath(b []byte, d *Dataset, own string, which int) []byte {
	b = append(append(d.appendParent(b, p.beside), '/'), own...)
	at := len(b)
	b = appendName(b, uint32(2*p.nth+which), 10)
	b[at] = '-'
	return b
}

// parts returns the operations of the latest multi. The first has nothing to delete.
func (s *script) parts() []wire.Op {
	if s.previous.nth == 0 {
		return multiOps[:3]
	}
	return multiOps[:]
}

// multiScratch lends the parts of one multi at a time.
type multiScratch struct {
	parts [len(multiOps)]raw.Request
	space [len(multiOps)]scratch
}

func (s *stream) multiParts(node int, nonce uint64) []raw.Request {
	ops, value := s.sending.parts(), s.space.valueOf(s.data, node, nonce)
	for i, op := range ops {
		space := &s.multi.space[i]
		path := space.path[:0]
		switch op {
		case wire.OpCreate:
			path = s.sending.latest.appendPath(path, s.data, s.ownName, i)
		case wire.OpDelete:
			path = s.sending.previous.appendPath(path, s.data, s.ownName, i%2)
		default:
			path = s.data.appendPath(path, node)
		}
		s.multi.parts[i] = raw.Request{Op: op, Path: space.lend(path), Data: value}
	}
	return s.multi.parts[:len(ops)]
}

func (c *checker) checkMulti(body *wire.Decoder) error {
	for i, op := range c.script.parts() {
		if header := body.MultiHeader(); header.Op != op || header.Done || header.Code != wire.OK {
			return fmt.Errorf("part %d has the result %+v, want %v", i, header, op)
		}
		switch op {
		case wire.OpCreate:
			c.path = c.script.latest.appendPath(c.path[:0], c.data, c.ownName, i)
			if path := body.Buffer(); string(path) != string(c.path) {
				return fmt.Errorf("it created %q, want %s", path, c.path)
			}
		case wire.OpSetData:
			if err := c.checkStat(op, body); err != nil {
				return err
			}
		}
	}
	if header := body.MultiHeader(); !header.Done {
		return fmt.Errorf("it has the extra result %+v", header)
	}
	return nil
}

// removePairs deletes what each session's last multi left, so that parents do not grow from run to run.
func removePairs(streams []*stream) error {
	var group errgroup.Group
	for _, s := range streams {
		if last := s.sending.latest; last.nth > 0 {
			group.Go(func() error {
				for which := range 2 {
					path := string(last.appendPath(nil, s.data, s.ownName, which))
					if _, err := s.session.Call(raw.Request{Op: wire.OpDelete, Path: path}); err != nil {
						return fmt.Errorf("deleting %s: %w", path, err)
					}
				}
				return nil
			})
		}
	}
	return group.Wait()
}
