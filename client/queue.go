package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"path"
	"slices"
	"strings"
)

const sequenceDigits = 10

// claimKind stands just before a node's sequence number, where Curator's recipes look for it.
type claimKind string

const (
	mutexClaim claimKind = "lock-"
	readClaim  claimKind = "__READ__"
	writeClaim claimKind = "__WRIT__"
	leaseClaim claimKind = "lease-"
)

// made takes a name without its number.
func (k claimKind) made(prefix string) bool { return strings.HasSuffix(prefix, string(k)) }

// uniquePrefix begins the name of a node that must be found again if the reply to its create is lost.
func uniquePrefix() string { return "_c_" + rand.Text() + "-" }

// findByPrefix lists the numbered children whose names begin with prefix, once
// the server has caught up with their creates.
func (c *Client) findByPrefix(ctx context.Context, dir, prefix string) (nodes []string, err error) {
	if err := c.Sync(ctx); err != nil {
		return nil, err
	}
	names, _, err := c.Children(ctx, dir)
	for _, name := range inQueueOrder(names) {
		if strings.HasPrefix(name, prefix) {
			nodes = append(nodes, path.Join(dir, name))
		}
	}
	return nodes, ignore(err, ErrNoNode)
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

// firstContender returns the path of the first of names that a session owns, or
// "". Names cannot tell, since every library has its own. A node that may not be
// read is taken for a contender.
func (c *Client) firstContender(ctx context.Context, dir string, names []string) (string, error) {
	for _, name := range names {
		node := path.Join(dir, name)
		stat, _, err := c.Exists(ctx, node)
		if stat.EphemeralOwner != 0 || errors.Is(err, ErrNoAuth) {
			return node, nil
		}
		if err != nil {
			return "", err
		}
	}
	return "", nil
}
