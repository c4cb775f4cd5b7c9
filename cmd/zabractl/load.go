package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/internal/dump"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// loading is one run of load. It reads the dump three times: to check it, to compare it with the server, and to write.
type loading struct {
	*app
	c             *client.Client
	admin         sideChannel
	force, dryRun bool
	file          *os.File
	name          string
	from, to      string // the top of the subtree, in the dump and on the server
	meter         *progress

	parents  map[string]bool
	counters []counter
	hasTTL   bool
	changes  map[string]change // of the nodes that exist
	created  int
	// lent lets this session fill a parent whose own ACL may not, until finalACLs are set.
	lent      client.ACL
	finalACLs []client.Op
}

const lentPerms = wire.PermCreate | wire.PermRead | wire.PermAdmin

type counter struct {
	path  string
	least int32
}

// change is how an existing node differs from the dump's.
type change struct {
	data, acl         bool
	version, aversion int32
}

func (a *app) loadCommand() *cobra.Command {
	l := &loading{app: a, admin: sideChannel{adminServer: adminServer{app: a}}, parents: map[string]bool{}, changes: map[string]change{}}
	cmd := a.sessionCommand("load [--admin host:port | --no-admin] [--dry-run] [--force] file [path]", "Create the nodes of a dump, where they were or at path", 1, 2,
		func(ctx context.Context, c *client.Client, args []string) error {
			l.c, l.name, l.to, l.meter = c, args[0], append(args, "")[1], a.newProgress()
			defer l.meter.end()
			if l.to != "" && !wire.ValidPath(l.to) {
				return usagef("%q is not a path", l.to)
			}
			return l.run(ctx)
		})
	cmd.Flags().BoolVar(&l.force, "force", false, "replace the data and ACLs of nodes that exist and differ")
	cmd.Flags().BoolVar(&l.dryRun, "dry-run", false, "list what would change, and change nothing")
	l.admin.bind(cmd, "sequence counters are then not carried")
	return cmd
}

// spool keeps a private copy, so that a pipe can be read again, and a file cannot change once it is checked.
func (l *loading) spool(ctx context.Context) error {
	in := l.in
	if l.name != "-" {
		f, err := os.Open(l.name)
		if err != nil {
			return err
		}
		defer f.Close()
		in = f
	} else if l.shell != nil {
		return usagef("in the shell, load needs a file")
	}
	copied := make(chan error, 1)
	go func() { _, err := io.Copy(l.file, in); copied <- err }()
	select {
	case err := <-copied:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *loading) run(ctx context.Context) (err error) {
	if l.file, err = os.CreateTemp("", "zabra-dump-"); err != nil {
		return err
	}
	if os.Remove(l.file.Name()) != nil { // Without a name, not even a kill leaves it behind. Windows needs it closed first.
		defer os.Remove(l.file.Name())
	}
	defer l.file.Close()
	if err := l.spool(ctx); err != nil {
		return err
	}
	if err := l.pass(ctx, "checked", l.check); err != nil {
		return err
	}
	if err := l.checkServer(ctx); err != nil {
		return err
	}
	if err := l.pass(ctx, "compared", l.compare); err != nil {
		return err
	}
	if !l.dryRun {
		if err = l.pass(ctx, "loaded", l.write); err == nil { // Or a parent could be closed to the next run.
			err = l.setFinalACLs(ctx)
		}
		if err != nil {
			l.warnf("The load is incomplete. Run it again: until then, the parents that it made may have an ACL entry for you.")
			return err
		}
		if err := l.raiseCounters(ctx); err != nil {
			return fmt.Errorf("the nodes are loaded, but not their sequence counters: %w", err)
		}
	}
	l.meter.end()
	changed := 0
	for _, c := range l.changes {
		if c.data || c.acl {
			changed++
		}
	}
	format := "Created %s, changed %d, and left %d as they were\n"
	if l.dryRun {
		format = "Would create %s, change %d, and leave %d as they are\n"
	}
	same := len(l.changes) - changed
	l.print(map[string]any{"created": l.created, "changed": changed, "unchanged": same, "dryRun": l.dryRun}, fmt.Sprintf(format, english.Plural(l.created, "node", ""), changed, same))
	return nil
}

// pass reads the whole dump, and hands over its nodes some at a time, with the paths that they are to have.
func (l *loading) pass(ctx context.Context, stage string, use func(context.Context, []*dump.Node) error) error {
	var some []*dump.Node
	count := 0
	flush := func() error {
		nodes := some
		some, count = nil, count+len(some)
		l.meter.stage("nodes "+stage, count)
		return cmp.Or(use(ctx, nodes), ctx.Err())
	}
	err := dump.Read(io.NewSectionReader(l.file, 0, math.MaxInt64), l.name, func(n *dump.Node) error {
		l.from = cmp.Or(l.from, n.Path)
		l.to = cmp.Or(l.to, l.from)
		n.Path = path.Join(l.to, strings.TrimPrefix(n.Path, l.from))
		if some = append(some, n); len(some) < nodesAtOnce {
			return nil
		}
		return flush()
	})
	if err != nil {
		return err
	}
	return flush()
}

func (l *loading) check(_ context.Context, nodes []*dump.Node) error {
	const requestOverhead = 128
	for _, n := range nodes {
		serverPath := l.settings.serverPath(n.Path)
		switch {
		case n.Masked():
			return fmt.Errorf("the ACL of %s has a hidden password hash, which would lock its owner out; dump it with the admin permission, or put the hash in", n.Path)
		case isSystemPath(serverPath):
			return fmt.Errorf("%s is the server's own", n.Path)
		case requestOverhead+len(serverPath)+len(n.Data)+len(wire.AppendACLs(nil, n.ACL)) > l.maxRequestSize:
			return fmt.Errorf("%s is too large for a request of %d bytes; see jute.maxbuffer", n.Path, l.maxRequestSize)
		}
		if n.Path != l.to {
			l.parents[tree.Parent(n.Path)] = true
		}
		if n.Counter > 0 {
			l.counters = append(l.counters, counter{n.Path, n.Counter})
		}
		l.hasTTL = l.hasTTL || n.TTL > 0
	}
	return nil
}

// checkServer finds what would stop the load halfway.
func (l *loading) checkServer(ctx context.Context) error {
	if err := l.c.Sync(ctx); err != nil {
		return err
	}
	parent := tree.Parent(l.to)
	if _, found, err := l.c.Exists(ctx, parent); err != nil {
		return err
	} else if !found {
		return &client.Error{Op: wire.OpExists, Path: parent, Err: client.ErrNoNode}
	}
	if l.hasTTL { // A server judges the kind before it misses the parent.
		probe := client.CreateOp{Path: fmt.Sprintf("/%v/ttl", l.c.SessionID()), TTL: time.Millisecond}
		if _, err := l.c.Do(ctx, probe); errors.Is(err, wire.ErrUnimplemented) {
			return errors.New("the dump has TTL nodes, and this server needs extendedTypesEnabled=true for them")
		}
	}
	if !l.admin.off && len(l.counters) > 0 {
		_, err := l.admin.kinds(ctx, l.c, 0, nil)
		if err == nil && !l.dryRun { // This changes nothing, but needs the same rights and feature level.
			_, err = l.admin.post(ctx, "raise_counters", map[string]int32{"/": 0}, new(any))
		}
		if err != nil {
			return fmt.Errorf("cannot set sequence counters: %w; see --admin, or with ZooKeeper --no-admin", err)
		}
	}
	identities, err := l.c.WhoAmI(ctx)
	if err != nil {
		return err
	}
	for _, id := range identities {
		if id.Scheme != "ip" {
			l.lent = client.ACL{Scheme: "auth"}
			break
		}
		l.lent = client.ACL{Scheme: "ip", ID: id.User}
	}
	l.lent.Perms = lentPerms
	return nil
}

func (l *loading) compare(ctx context.Context, nodes []*dump.Node) error {
	var paths []string
	for _, n := range nodes {
		paths = append(paths, n.Path)
	}
	// Below a node that is missing, all are.
	paths = slices.DeleteFunc(paths, func(p string) bool {
		_, hasParent := l.changes[tree.Parent(p)]
		return p != l.to && !hasParent && !slices.ContainsFunc(nodes, func(n *dump.Node) bool { return n.Path == tree.Parent(p) })
	})
	found, err := observe(ctx, l.c, paths)
	if err != nil {
		return err
	}
	for _, n := range nodes {
		i := slices.Index(paths, n.Path)
		if i < 0 || found[i].missing() {
			l.created++
			l.announce("create", n.Path)
		} else if err := l.compareExisting(n, &found[i]); err != nil {
			return err
		}
	}
	return nil
}

func (l *loading) compareExisting(n *dump.Node, o *observed) error {
	c := change{
		data: !bytes.Equal(o.data, n.Data) || (o.data == nil) != (n.Data == nil), acl: !slices.Equal(o.acl, n.ACL),
		version: o.stat.Version, aversion: o.stat.Aversion,
	}
	switch l.changes[n.Path] = c; {
	case o.err != nil:
		return o.err
	case o.stat.EphemeralOwner != 0:
		return fmt.Errorf("%w: %s is ephemeral there; nothing was changed", client.ErrNodeExists, n.Path)
	case (c.data || c.acl && !isLent(o, n)) && !l.force && !l.dryRun:
		return fmt.Errorf("%w: %s has other data or another ACL; nothing was changed. --dry-run lists all such, and --force replaces them", client.ErrNodeExists, n.Path)
	}
	if c.data {
		l.announce("set", n.Path)
	}
	if c.acl {
		l.announce("setAcl", n.Path)
	}
	return nil
}

// isLent reports whether a node's ACL is still the one with which an incomplete load has made it.
func isLent(o *observed, n *dump.Node) bool {
	own := min(len(n.ACL), len(o.acl))
	return o.stat.Aversion == 0 && slices.Equal(o.acl[:own], n.ACL) &&
		!slices.ContainsFunc(o.acl[own:], func(entry client.ACL) bool { return entry.Perms != lentPerms })
}

func (l *loading) announce(action, node string) {
	if l.dryRun {
		l.print(map[string]string{"action": action, "path": node}, action+" "+node+"\n")
	}
}

func (l *loading) write(ctx context.Context, nodes []*dump.Node) error {
	var ops []client.Op
	for _, n := range nodes {
		c, exists := l.changes[n.Path]
		if !exists {
			ops = append(ops, l.createOp(n))
		}
		if c.data {
			ops = append(ops, client.SetOp{Path: n.Path, Data: n.Data, Version: c.version})
		}
		if c.acl {
			l.finalACLs = append(l.finalACLs, client.SetACLOp{Path: n.Path, ACL: n.ACL, Version: c.aversion})
		}
	}
	return l.sendAll(ctx, ops, func(err error) error { return err })
}

// sendAll goes on after a refusal, and returns the first error that judge lets stand.
func (l *loading) sendAll(ctx context.Context, ops []client.Op, judge func(error) error) (failure error) {
	_ = pipeline(ctx, l.c, ops, func(op client.Op) client.Op { return op }, func(_ client.Op, r client.Result) error {
		if failure = cmp.Or(failure, judge(r.Err)); l.c.State() == client.StateDisconnected {
			return r.Err
		}
		return nil
	})
	return failure
}

func (l *loading) createOp(n *dump.Node) client.CreateOp {
	op := client.CreateOp{Path: n.Path, Data: n.Data, ACL: n.ACL, TTL: n.TTL}
	if n.Container {
		op.Mode = wire.ModeContainer
	}
	letsAnyoneCreate := func(entry client.ACL) bool { return entry.Scheme == "world" && entry.Perms&wire.PermCreate != 0 }
	if l.parents[n.Path] && l.lent.Scheme != "" && !slices.ContainsFunc(n.ACL, letsAnyoneCreate) {
		op.ACL = append(slices.Clone(n.ACL), l.lent)
		l.finalACLs = append(l.finalACLs, client.SetACLOp{Path: n.Path, ACL: n.ACL})
	}
	return op
}

// setFinalACLs goes on after an interrupt, so that no lent right stays.
func (l *loading) setFinalACLs(ctx context.Context) error {
	return l.sendAll(context.WithoutCancel(ctx), l.finalACLs, unlessMissing)
}

func (l *loading) raiseCounters(ctx context.Context) error {
	var low []counter
	err := pipeline(ctx, l.c, l.counters, func(c counter) client.Op { return client.StatOp{Path: c.path} }, func(c counter, r client.Result) error {
		if r.Err != nil || counterOf(r.Stat) < c.least { // The admin port can raise one that we may not read.
			low = append(low, c)
		}
		if unlistable(r.Err) {
			return nil
		}
		return r.Err
	})
	if err != nil {
		return err
	}
	for some := range slices.Chunk(low, window) {
		least := map[string]int32{}
		for _, c := range some {
			if least[l.settings.serverPath(c.path)] = c.least; l.admin.off {
				l.warnf("The sequence counter of %s cannot be raised to %d on the client port: sequential names may repeat there.", c.path, c.least)
			}
		}
		if l.admin.off {
			continue
		}
		var answer struct{ Skipped []string }
		if _, err := l.admin.post(ctx, "raise_counters", least, &answer); err != nil {
			return err
		}
		for _, node := range answer.Skipped {
			l.warnf("%s was deleted before its sequence counter was set.", node)
		}
	}
	return nil
}
