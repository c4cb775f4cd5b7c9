package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/zabra/zabra/wire"
)

const (
	sequenceDigits = 10
	// lastSequence is where ZooKeeper's counter sticks, or turns negative.
	lastSequence = "2147483647"
)

// claim is a place in the queue of ephemeral, sequential children of dir. Its
// name begins with a random prefix, by which it is found when the reply to its
// create is lost. A second create would queue behind the first for ever.
type claim struct {
	client      *Client
	dir, prefix string
	node        string // empty until known
	token       Zxid
	unsure      bool // a create went unanswered
}

func newClaim(c *Client, dir string) *claim {
	return &claim{client: c, dir: dir, prefix: "_c_" + rand.Text() + "-lock-"}
}

func (cl *claim) lost() error { return fmt.Errorf("%s: %w", cl.node, ErrLockLost) }

// enter joins the queue. After a failure it may be called again.
func (cl *claim) enter(ctx context.Context, data []byte) error {
	c := cl.client
	if cl.unsure {
		if found, err := cl.adopt(ctx); found || err != nil {
			return err
		}
	}
	for {
		r, err := c.Do(ctx, CreateOp{Path: path.Join(cl.dir, cl.prefix), Data: data, Mode: EphemeralSequential})
		if !errors.Is(err, ErrNoNode) {
			cl.node, cl.token = r.Path, r.Stat.Czxid
			cl.unsure = cl.unsure || errors.Is(err, ErrOutcomeUnknown)
			return err
		}
		if err := c.makeContainer(ctx, cl.dir); err != nil {
			return err
		}
	}
}

// adopt looks for the node of a create that went unanswered.
func (cl *claim) adopt(ctx context.Context) (found bool, err error) {
	nodes, err := cl.find(ctx)
	if len(nodes) == 0 {
		return false, err
	}
	stat, found, err := cl.client.Exists(ctx, nodes[0])
	if found {
		cl.node, cl.token = nodes[0], stat.Czxid
	}
	return found, err
}

// find lists this claim's nodes, once the server has caught up with the create.
func (cl *claim) find(ctx context.Context) (nodes []string, err error) {
	if err := cl.client.Sync(ctx); err != nil {
		return nil, err
	}
	names, _, err := cl.client.Children(ctx, cl.dir)
	for _, name := range inQueueOrder(names) {
		if strings.HasPrefix(name, cl.prefix) {
			nodes = append(nodes, path.Join(cl.dir, name))
		}
	}
	return nodes, ignore(err, ErrNoNode)
}

// awaitTurn returns when the claim is first. Each claim watches only the one
// before it, so a release wakes one client.
func (cl *claim) awaitTurn(ctx context.Context) error {
	// Such a number could sort before the holder's.
	if number := strings.TrimPrefix(path.Base(cl.node), cl.prefix); number == lastSequence || strings.HasPrefix(number, "-") {
		return &Error{Op: wire.OpCreate, Path: cl.dir, Err: fmt.Errorf("%w: its sequence numbers are used up; delete it once it is empty", ErrBadArguments)}
	}
	for {
		names, _, err := cl.client.Children(ctx, cl.dir)
		if ignore(err, ErrNoNode) != nil {
			return err
		}
		queue := inQueueOrder(names)
		place := slices.Index(queue, path.Base(cl.node))
		if place < 0 {
			return cl.lost()
		}
		if place == 0 {
			return nil
		}
		first := slices.IndexFunc(queue, func(name string) bool { return strings.HasPrefix(name, cl.prefix) })
		if first >= 0 && first < place { // An unanswered create arrived late.
			err = cl.client.Delete(ctx, path.Join(cl.dir, queue[first]), AnyVersion)
		} else {
			err = cl.client.awaitChange(ctx, path.Join(cl.dir, queue[place-1]))
		}
		if ignore(err, ErrNoNode) != nil {
			return err
		}
	}
}

// withdraw leaves the queue, however long that takes. The session's end does it too.
func (cl *claim) withdraw() error {
	c := cl.client
	for {
		err := c.retry(c.life, cl.deleteNodes)
		if c.Err() != nil {
			return nil
		}
		if !errors.Is(err, ErrReadOnly) && !errors.Is(err, wire.ErrThrottled) {
			return err
		}
		sleep(c.life, probeInterval)
	}
}

func (cl *claim) deleteNodes() (err error) {
	c := cl.client
	var nodes []string
	if cl.unsure {
		nodes, err = cl.find(c.life)
	} else if cl.node != "" {
		nodes = []string{cl.node}
	}
	for _, node := range nodes {
		err = cmp.Or(err, ignore(c.Delete(c.life, node, AnyVersion), ErrNoNode))
	}
	return err
}

// inQueueOrder keeps the names that end in a sequence number, and sorts them by it.
func inQueueOrder(names []string) []string {
	number := func(name string) string { return name[len(name)-sequenceDigits:] }
	names = slices.DeleteFunc(names, func(name string) bool {
		return len(name) < sequenceDigits || strings.Trim(number(name), "0123456789") != ""
	})
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(cmp.Compare(number(a), number(b)), cmp.Compare(a, b)) })
	return names
}

func (c *Client) awaitChange(ctx context.Context, node string) error {
	_, _, w, err := c.GetWatch(ctx, node)
	if err != nil {
		return err
	}
	return await(ctx, w)
}

func await(ctx context.Context, w *Watch) error {
	defer w.Close()
	_, err := w.Next(ctx)
	return err
}

// makeContainer makes dir and the nodes above it, but not a missing chroot.
func (c *Client) makeContainer(ctx context.Context, dir string) error {
	if dir == "/" {
		return &Error{Op: wire.OpCreate, Path: dir, Err: fmt.Errorf("chroot %s: %w", c.root, ErrNoNode)}
	}
	for {
		_, err := c.Create(ctx, dir, nil, Container)
		if !errors.Is(err, ErrNoNode) {
			return ignore(err, ErrNodeExists)
		}
		if err := c.makeContainer(ctx, path.Dir(dir)); err != nil {
			return err
		}
	}
}

// retry repeats step, which must be safe to repeat, across lost connections.
// Requests wait for the next connection, so it does not spin.
func (c *Client) retry(ctx context.Context, step func() error) error {
	for {
		err := step()
		if !transient(err) {
			return err
		}
		if ctx.Err() != nil {
			return fmt.Errorf("%w (%w)", err, ctx.Err())
		}
	}
}

func ignore(err, expected error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}
