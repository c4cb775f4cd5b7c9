package load

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sync/errgroup"

	"github.com/zabra/zabra/benchmarks/internal/raw"
	"github.com/zabra/zabra/wire"
)

// Dataset is the nodes that a load works on: /load-xxxxxx/0000/000 and so on.
type Dataset struct {
	Nodes     int
	PerParent int
	ValueSize int
	// PerMulti above 1 creates that many nodes in each transaction, which is quicker.
	PerMulti int
	// Canned expects node 0's value from every node, as a null server gives it.
	Canned bool

	root                      string
	parentDigits, childDigits int
	owned                     bool // Create made the root, or may have.
	listings                  listings
}

// NewDataset names a dataset under a random root, without creating it.
func NewDataset(nodes, perParent, valueSize int) *Dataset {
	d := &Dataset{Nodes: nodes, PerParent: perParent, ValueSize: valueSize}
	d.root = "/load-" + strings.ToLower(rand.Text()[:6])
	d.parentDigits = max(4, len(strconv.Itoa(d.parents()-1)))
	d.childDigits = len(strconv.Itoa(perParent - 1))
	return d
}

// PadNames makes the nodes' names at least size bytes long, which is at most MaxNameSize.
func (d *Dataset) PadNames(size int) { d.childDigits = max(d.childDigits, size) }

// MaxNameSize is below the size of any transient name, which is how a listing tells them apart.
const MaxNameSize = 16

// Root is the node that holds all the others.
func (d *Dataset) Root() string { return d.root }

// Path returns a node's path.
func (d *Dataset) Path(node int) string { return string(d.appendPath(nil, node)) }

// Parent returns the path of a node's parent.
func (d *Dataset) Parent(node int) string { return string(d.appendParent(nil, node)) }

func (d *Dataset) parents() int { return (d.Nodes + d.PerParent - 1) / d.PerParent }

// siblings counts the children of a node's parent.
func (d *Dataset) siblings(node int) int {
	return min(d.PerParent, d.Nodes-node/d.PerParent*d.PerParent)
}

func (d *Dataset) appendParent(b []byte, node int) []byte {
	return appendName(append(b, d.root...), uint32(node)/uint32(d.PerParent), d.parentDigits)
}

func (d *Dataset) appendPath(b []byte, node int) []byte {
	return appendName(d.appendParent(b, node), uint32(node)%uint32(d.PerParent), d.childDigits)
}

func appendName(b []byte, n uint32, digits int) []byte {
	b = append(b, "/0000000000000000"[:1+digits]...)
	for i := len(b) - 1; n > 0; i, n = i-1, n/10 {
		b[i] += byte(n % 10)
	}
	return b
}

// scratch lends the path and value of one request at a time, without allocating.
type scratch struct{ path, value []byte }

func (s *scratch) lend(path []byte) string {
	s.path = path
	return unsafe.String(unsafe.SliceData(path), len(path))
}

func (s *scratch) pathOf(d *Dataset, node int) string { return s.lend(d.appendPath(s.path[:0], node)) }

func (s *scratch) valueOf(d *Dataset, node int, nonce uint64) []byte {
	s.value = AppendValue(s.value[:0], d.ValueSize, node, nonce)
	return s.value
}

// Create creates the nodes. Whether or not it succeeds, Remove undoes it.
func (d *Dataset) Create(ctx context.Context, servers raw.Servers) error {
	session, err := servers.Open(ctx, 0)
	if err != nil {
		return err
	}
	defer session.End()
	_, err = session.Call(raw.Request{Op: wire.OpCreate, Path: d.root})
	_, refused := errors.AsType[wire.Code](err)
	d.owned = !refused
	if err == nil {
		err = session.Pipeline(ctx, d.parents(), func(i int) raw.Request {
			return raw.Request{Op: wire.OpCreate, Path: d.Parent(i * d.PerParent)}
		}, nil)
	}
	if err == nil {
		err = d.inShares(ctx, servers, d.createLeaves)
	}
	if err != nil && d.ValueSize+requestOverhead > wire.DefaultMaxFrame {
		return fmt.Errorf("creating %s (does jute.maxbuffer allow values this large?): %w", d.root, err)
	} else if err != nil {
		return fmt.Errorf("creating %s: %w", d.root, err)
	}
	return nil
}

// inShares divides the nodes among a few sessions, since ZooKeeper takes a
// single connection's requests slowly.
func (d *Dataset) inShares(ctx context.Context, servers raw.Servers, work func(ctx context.Context, s *raw.Session, first, count int) error) error {
	sessions, err := servers.OpenMany(ctx, 8)
	if err != nil {
		return err
	}
	defer raw.EndAll(sessions)
	group, ctx := errgroup.WithContext(ctx)
	for i, session := range sessions {
		first, end := d.Nodes*i/len(sessions), d.Nodes*(i+1)/len(sessions)
		group.Go(func() error { return work(ctx, session, first, end-first) })
	}
	return group.Wait()
}

func (d *Dataset) createLeaves(ctx context.Context, session *raw.Session, first, count int) error {
	step := max(d.PerMulti, 1)
	parts, space := make([]raw.Request, step), make([]scratch, step)
	request := func(i int) raw.Request {
		size := min(step, count-i*step)
		for j := range size {
			node := first + i*step + j
			value := space[j].valueOf(d, node, scramble(^uint64(node)))
			parts[j] = raw.Request{Op: wire.OpCreate, Path: space[j].pathOf(d, node), Data: value}
		}
		if step == 1 {
			return parts[0]
		}
		return raw.Request{Op: wire.OpMulti, Parts: parts[:size]}
	}
	var want scratch
	check := func(i int, reply *raw.Reply) error {
		if reply.Code != wire.OK {
			return reply.Code
		}
		if step > 1 && reply.Body.MultiHeader().Op != wire.OpCreate {
			return errors.New("a multi was refused")
		}
		if path, _ := reply.Body.BorrowText(); path != want.pathOf(d, first+i*step) {
			return fmt.Errorf("asked for %s, but the server created %q", want.path, path)
		}
		return nil
	}
	return session.Pipeline(ctx, (count+step-1)/step, request, check)
}

// ReadAll reads and checks every node once.
func (d *Dataset) ReadAll(ctx context.Context, servers raw.Servers) error {
	return d.inShares(ctx, servers, func(ctx context.Context, session *raw.Session, first, count int) error {
		var space scratch
		replies := checker{data: d}
		return session.Pipeline(ctx, count,
			func(i int) raw.Request { return raw.Request{Op: wire.OpGetData, Path: space.pathOf(d, first+i)} },
			func(i int, reply *raw.Reply) error { return replies.check(wire.OpGetData, first+i, reply) })
	})
}

// Remove deletes whatever Create and the loads have made, through the first
// server that lets it. It takes no context, since it must run after a cancellation.
func (d *Dataset) Remove(servers raw.Servers) (err error) {
	if !d.owned {
		return nil
	}
	for i := range servers.Addresses {
		if err = d.removeThrough(servers, i); err == nil {
			return nil
		}
	}
	return fmt.Errorf("could not remove %s, so delete it by hand: %w", d.root, err)
}

func (d *Dataset) removeThrough(servers raw.Servers, nth int) error {
	ctx := context.Background()
	session, err := servers.Open(ctx, nth)
	if err != nil {
		return err
	}
	defer session.End()
	reply, err := session.Call(raw.Request{Op: wire.OpGetChildren, Path: d.root})
	if errors.Is(err, wire.ErrNoNode) {
		return nil
	} else if err != nil {
		return err
	}
	for _, name := range reply.Body.Texts() {
		if err := removeFamily(ctx, session, d.root+"/"+name); err != nil {
			return err
		}
	}
	_, err = session.Call(raw.Request{Op: wire.OpDelete, Path: d.root})
	return err
}

// removeFamily deletes a node and its children. It asks what is there, so that
// cleaning up after an interrupted Create takes no longer than that did.
func removeFamily(ctx context.Context, session *raw.Session, parent string) error {
	reply, err := session.Call(raw.Request{Op: wire.OpGetChildren, Path: parent})
	if err != nil && !errors.Is(err, wire.ErrNoNode) {
		return err
	}
	names := reply.Body.Texts()
	return session.Pipeline(ctx, len(names)+1, func(i int) raw.Request {
		if i == len(names) {
			return raw.Request{Op: wire.OpDelete, Path: parent}
		}
		return raw.Request{Op: wire.OpDelete, Path: parent + "/" + names[i]}
	}, raw.Ignoring(wire.ErrNoNode))
}
