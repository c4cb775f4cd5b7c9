package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/internal/zookeeper/apache"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// This file prints what inspect finds. As text, an item is one line and its
// data is cut short; as JSON, data is whole and in base64.

var kindNames = map[tree.Kind]string{tree.Persistent: "persistent", tree.Ephemeral: "ephemeral", tree.Container: "container", tree.Expiring: "ttl"}

func preview(data []byte) string {
	const shown = 64
	switch {
	case data == nil:
		return "null"
	case len(data) > shown:
		return fmt.Sprintf("%q... (%d bytes)", data[:shown], len(data))
	}
	return fmt.Sprintf("%q", data)
}

func aclEntries(acl []wire.ACL) (entries []string) {
	for _, entry := range acl {
		entries = append(entries, fmt.Sprintf("%s:%s:%v", entry.Scheme, entry.ID, entry.Perms))
	}
	return entries
}

type txnJSON struct {
	Zxid    string       `json:"zxid"`
	Time    int64        `json:"time"`
	Session string       `json:"session"`
	Op      string       `json:"op"`
	Error   string       `json:"error,omitempty"`
	Changes []changeJSON `json:"changes,omitempty"`
}

type changeJSON struct {
	Op         string   `json:"op"`
	Path       string   `json:"path,omitempty"`
	Data       []byte   `json:"data,omitzero"`
	ACL        []string `json:"acl,omitempty"`
	Version    int32    `json:"version,omitempty"`
	Kind       string   `json:"kind,omitempty"`
	LifetimeMs int64    `json:"lifetimeMs,omitempty"`
}

// ownOpNames are those of the transactions that ZooKeeper does not have.
var ownOpNames = map[wire.Op]string{
	prepare.OpResumeSession: "resumeSession", prepare.OpEndSession: "endSession", prepare.OpRaiseLevel: "raiseFeatureLevel",
	prepare.OpUndo: "undo", prepare.OpRaiseCounters: "raiseCounter",
}

func (a *app) printTxn(txn *apache.Txn) {
	shown := txnJSON{Zxid: txn.Zxid.String(), Time: txn.Time, Session: txn.Session.String(), Op: cmp.Or(ownOpNames[txn.Op], txn.Op.String())}
	prefix := fmt.Sprintf("%v %s %v", txn.Zxid, time.UnixMilli(txn.Time).UTC().Format("2006-01-02T15:04:05.000Z"), txn.Session)
	var text strings.Builder
	for _, c := range txn.Changes {
		change := changeJSON{c.Op.String(), c.Path, c.Data, aclEntries(c.ACL), c.Version, "", c.Lifetime.Milliseconds()}
		detail := ""
		switch c.Op {
		case wire.OpCreate:
			change.Kind = kindNames[c.Kind]
			detail = change.Kind + " " + preview(c.Data)
		case wire.OpSetData:
			detail = fmt.Sprintf("version %d %s", c.Version, preview(c.Data))
		case wire.OpSetACL:
			detail = fmt.Sprintf("%q", change.ACL)
		case wire.OpCreateSession:
			change.Op, detail = shown.Op, c.Lifetime.String()
		case prepare.OpRaiseLevel, prepare.OpRaiseCounters:
			change.Op, detail = ownOpNames[c.Op], fmt.Sprint(c.Version)
		}
		shown.Changes = append(shown.Changes, change)
		fmt.Fprintln(&text, prefix, strings.TrimSpace(change.Op+" "+strings.TrimSpace(c.Path+" "+detail)))
	}
	if txn.Code != wire.OK {
		shown.Error = txn.Code.Error()
		fmt.Fprintln(&text, prefix, shown.Op, "failed:", shown.Error)
	} else if len(txn.Changes) == 0 {
		fmt.Fprintln(&text, prefix, shown.Op)
	}
	a.print(shown, text.String())
}

type storedNodeJSON struct {
	nodeJSON
	Data  []byte   `json:"data"`
	ACL   []string `json:"acl"`
	Kind  string   `json:"kind"`
	TTLMs int64    `json:"ttlMs,omitempty"`
}

func (a *app) printTree(ctx context.Context, t *tree.Tree) error {
	for n := range t.Walk() {
		stat := t.Peek(n.Path).Stat()
		a.print(storedNodeJSON{newNodeJSON(n.Path, stat), n.Data, aclEntries(n.ACL), kindNames[n.Kind], n.TTL.Milliseconds()},
			fmt.Sprintf("%s %s mzxid %v version %d %s\n", n.Path, kindNames[n.Kind], n.Mzxid, n.Version, preview(n.Data)))
		if err := errors.Join(ctx.Err(), a.out.failure()); err != nil {
			return err
		}
	}
	return nil
}
