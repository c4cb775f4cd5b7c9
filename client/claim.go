package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/zabra/zabra/wire"
)

// lastSequence is where ZooKeeper's counter sticks, or turns negative.
const lastSequence = "2147483647"

// claim is a place in the queue of ephemeral, sequential children of dir. Its
// name begins with a random prefix, by which it is found when the reply to its
// create is lost. A second create would queue behind the first for ever.
type claim struct {
	client      *Client
	term        context.Context // of the session that owns it
	dir, prefix string
	node        string // empty until known
	token       Zxid
	unsure      bool // a create went unanswered
}

func newClaim(c *Client, term context.Context, dir string, kind claimKind) *claim {
	return &claim{client: c, term: term, dir: dir, prefix: uniquePrefix() + string(kind)}
}

func (cl *claim) lost() error {
	if cl.term.Err() != nil {
		return fmt.Errorf("%s: %w", cl.node, ErrSessionExpired)
	}
	return fmt.Errorf("%s: %w", cl.node, ErrLockLost)
}

// enter joins the queue. After a failure it may be called again.
func (cl *claim) enter(ctx context.Context, data []byte) error {
	c := cl.client
	if cl.unsure {
		if found, err := cl.adopt(ctx); found || err != nil {
			return err
		}
	}
	r, err := c.createWithParents(ctx, CreateOp{Path: path.Join(cl.dir, cl.prefix), Data: data, Mode: EphemeralSequential}, Container)
	cl.node, cl.token = r.Path, r.Stat.Czxid
	cl.unsure = cl.unsure || errors.Is(err, ErrOutcomeUnknown)
	return err
}

// adopt looks for the node of a create that went unanswered.
func (cl *claim) adopt(ctx context.Context) (found bool, err error) {
	nodes, err := cl.client.findByPrefix(ctx, cl.dir, cl.prefix)
	if len(nodes) == 0 {
		return false, err
	}
	stat, found, err := cl.client.Exists(ctx, nodes[0])
	if found {
		cl.node, cl.token = nodes[0], stat.Czxid
	}
	return found, err
}

// ahead lists the numbered names before the claim's, nearest first.
func (cl *claim) ahead(ctx context.Context) ([]string, error) {
	// Such a number could sort before the holder's.
	if number := strings.TrimPrefix(path.Base(cl.node), cl.prefix); number == lastSequence || strings.HasPrefix(number, "-") {
		return nil, &Error{Op: wire.OpCreate, Path: cl.dir, Err: fmt.Errorf("%w: its sequence numbers are used up; delete it once it is empty", ErrBadArguments)}
	}
	names, _, err := cl.client.Children(ctx, cl.dir)
	if ignore(err, ErrNoNode) != nil {
		return nil, err
	}
	if names, err = cl.dropLateNodes(ctx, names); err != nil {
		return nil, err
	}
	queue := inQueueOrder(names)
	place := slices.Index(queue, path.Base(cl.node))
	if place < 0 {
		return nil, cl.lost()
	}
	slices.Reverse(queue[:place])
	return queue[:place], nil
}

// dropLateNodes deletes what an unanswered create made after it was looked for, and returns the other names.
func (cl *claim) dropLateNodes(ctx context.Context, names []string) (others []string, err error) {
	for _, name := range names {
		if node := path.Join(cl.dir, name); node == cl.node || !strings.HasPrefix(name, cl.prefix) {
			others = append(others, name)
		} else if err := cl.client.Delete(ctx, node, AnyVersion); ignore(err, ErrNoNode) != nil {
			return nil, err
		}
	}
	return others, nil
}

// blocker returns the nearest contender that must go first, or "" if it is the claim's turn.
func (cl *claim) blocker(ctx context.Context) (string, error) {
	names, err := cl.ahead(ctx)
	if err != nil {
		return "", err
	}
	if readClaim.made(cl.prefix) {
		names = slices.DeleteFunc(names, func(name string) bool { return readClaim.made(name[:len(name)-sequenceDigits]) })
	}
	return cl.client.firstContender(ctx, cl.dir, names)
}

// awaitTurn returns when nobody blocks the claim. Each claim watches only its
// blocker, so a release wakes only those who may be next.
func (cl *claim) awaitTurn(ctx context.Context) error {
	for {
		blocker, err := cl.blocker(ctx)
		if blocker == "" {
			return err
		}
		if err := cl.client.awaitChange(ctx, blocker); ignore(err, ErrNoNode) != nil {
			return err
		}
	}
}

// withdraw leaves the queue, however long that takes. The session's end does it too.
func (cl *claim) withdraw() error { return cl.client.insist(cl.deleteNodes) }

// abandon withdraws in the background, and closes the channel when it has.
func (cl *claim) abandon() <-chan struct{} {
	gone := make(chan struct{})
	cl.client.spawn(func() {
		defer close(gone)
		if err := cl.withdraw(); err != nil {
			cl.client.options.Logger.Warn("could not leave a lock's queue", "path", cl.dir, "error", err)
		}
	})
	return gone
}

func (cl *claim) deleteNodes() (err error) {
	c := cl.client
	var nodes []string
	if cl.unsure {
		nodes, err = c.findByPrefix(c.life, cl.dir, cl.prefix)
	} else if cl.node != "" {
		nodes = []string{cl.node}
	}
	for _, node := range nodes {
		err = cmp.Or(err, ignore(c.Delete(c.life, node, AnyVersion), ErrNoNode))
	}
	return err
}
