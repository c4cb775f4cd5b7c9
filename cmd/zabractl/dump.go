package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/internal/dump"
	"github.com/zabra/zabra/internal/zookeeper/migrate"
	"github.com/zabra/zabra/tree"
)

// nodesAtOnce bounds the data that dump and load hold.
const nodesAtOnce = 128

// sideChannel is the admin port, for what the client port cannot carry.
type sideChannel struct {
	adminServer
	off bool
}

func (s *sideChannel) bind(cmd *cobra.Command, lost string) {
	s.adminServer.bind(cmd)
	cmd.Flags().BoolVar(&s.off, "no-admin", false, "use only the client port, as ZooKeeper needs; "+lost)
	cmd.MarkFlagsMutuallyExclusive("admin", "no-admin")
}

func isSystemPath(serverPath string) bool {
	return strings.HasPrefix(serverPath+"/", tree.SystemPath+"/")
}

func (s *sideChannel) post(ctx context.Context, command string, question, answer any) (status int, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	body, err := json.Marshal(question)
	if err != nil {
		return 0, err
	}
	response, err := s.sendBody(ctx, http.MethodPost, command, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	return response.StatusCode, decodeAnswer(response, answer)
}

type nodeKinds struct {
	Containers, Closed []string
	TTLs               map[string]int64
}

// kinds fails unless the admin port is of the client's ensemble, and has reached zxid.
func (s *sideChannel) kinds(ctx context.Context, c *client.Client, zxid client.Zxid, serverPaths []string) (kinds nodeKinds, err error) {
	const tries, pause = 40, 50 * time.Millisecond // Its member may be another, and a little behind.
	question := map[string]any{"session": int64(c.SessionID()), "zxid": int64(zxid), "paths": serverPaths}
	for range tries {
		var status int
		if status, err = s.post(ctx, "node_kinds", question, &kinds); status != http.StatusConflict {
			break
		}
		time.Sleep(pause)
	}
	return kinds, err
}

// counterOf inverts a server's cversion, which counts each child's creation and its deletion.
func counterOf(stat client.Stat) int32 {
	return int32(uint32(stat.Cversion+stat.NumChildren)/2) & math.MaxInt32
}

// dumping is one run of dump.
type dumping struct {
	*app
	c       *client.Client
	admin   sideChannel
	out     *dump.Writer
	meter   *progress
	pending []*dump.Node // their kinds are not known yet
	latest  client.Zxid

	nodes, ephemerals, masked int
}

func (a *app) dumpCommand() *cobra.Command {
	d := &dumping{app: a, admin: sideChannel{adminServer: adminServer{app: a}}}
	var to string
	cmd := a.sessionCommand("dump [--admin host:port | --no-admin] [--to file] path", "Write a subtree as text, for review and for load", 1, 1,
		func(ctx context.Context, c *client.Client, args []string) error {
			d.c = c
			write := func(out io.Writer) error { return d.run(ctx, args[0], out) }
			if to == "-" {
				return write(a.out)
			}
			if err := migrate.WriteNew(to, write); err != nil {
				return err
			}
			a.print(map[string]any{"path": to, "nodes": d.nodes}, fmt.Sprintf("Wrote %s to %s\n", english.Plural(d.nodes, "node", ""), to))
			return nil
		})
	cmd.Flags().StringVar(&to, "to", "-", "a new `file`, which only you can read, or - for stdout")
	d.admin.bind(cmd, "containers and TTL nodes then pass for persistent ones")
	return cmd
}

func (a *app) warnf(format string, args ...any) {
	warning := fmt.Sprintf(format, args...)
	a.errOut.print(a.settings.json, map[string]string{"warning": warning}, warning+"\n")
}

func (d *dumping) run(ctx context.Context, top string, out io.Writer) error {
	d.out, d.meter = dump.NewWriter(out), d.newProgress()
	defer d.meter.end()
	if err := d.c.Sync(ctx); err != nil {
		return err
	}
	if _, stat, err := d.c.Get(ctx, top); err != nil {
		return err
	} else if stat.EphemeralOwner != 0 || isSystemPath(d.settings.serverPath(top)) {
		return fmt.Errorf("%s is ephemeral or the server's own, and a dump holds neither", top)
	}
	if err := d.visit(ctx, []string{top}); err != nil {
		return err
	}
	if err := d.flush(ctx); err != nil {
		return err
	}
	d.meter.end()
	if d.admin.off {
		d.warnf("The client port does not show which nodes are containers or have a TTL: the dump has them as persistent.")
	}
	if d.ephemerals > 0 {
		d.warnf("Ephemeral nodes are left out: %d.", d.ephemerals)
	}
	if d.masked > 0 {
		d.warnf("The server hid the password hashes in the ACLs of %s, which load will refuse. Use --auth with the admin permission on them.", english.Plural(d.masked, "node", ""))
	}
	return d.out.Finish()
}

func (d *dumping) visit(ctx context.Context, paths []string) error {
	for some := range slices.Chunk(paths, nodesAtOnce) {
		found, err := observe(ctx, d.c, some)
		if err != nil {
			return err
		}
		for i, o := range found {
			switch {
			case o.missing():
			case o.err != nil:
				return o.err
			case o.stat.EphemeralOwner != 0:
				d.ephemerals++
			default:
				if err := d.add(ctx, some[i], &o); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (d *dumping) add(ctx context.Context, node string, o *observed) error {
	d.latest = max(d.latest, o.stat.Czxid)
	d.pending = append(d.pending, &dump.Node{Path: node, Data: o.data, ACL: o.acl, Counter: counterOf(o.stat)})
	if len(d.pending) == nodesAtOnce {
		if err := d.flush(ctx); err != nil {
			return err
		}
	}
	slices.Sort(o.children)
	for i, name := range o.children {
		o.children[i] = path.Join(node, name)
	}
	return d.visit(ctx, slices.DeleteFunc(o.children, func(child string) bool { return isSystemPath(d.settings.serverPath(child)) }))
}

func (d *dumping) flush(ctx context.Context) (err error) {
	var paths []string
	var kinds nodeKinds
	for _, n := range d.pending {
		paths = append(paths, d.settings.serverPath(n.Path))
	}
	if !d.admin.off {
		if kinds, err = d.admin.kinds(ctx, d.c, d.latest, paths); err == nil && len(kinds.Closed) > 0 {
			err = errors.New("the first --auth may not read " + kinds.Closed[0])
		}
		if err != nil {
			return fmt.Errorf("cannot learn which nodes are containers or have a TTL: %w; see --admin, or with ZooKeeper --no-admin", err)
		}
	}
	for i, n := range d.pending {
		n.Container, n.TTL = slices.Contains(kinds.Containers, paths[i]), time.Duration(kinds.TTLs[paths[i]])*time.Millisecond
		if n.Masked() {
			d.masked++
		}
		if err := d.out.Write(n); err != nil {
			return err
		}
	}
	d.nodes, d.pending = d.nodes+len(d.pending), nil
	d.meter.stage("nodes", d.nodes)
	return nil
}
