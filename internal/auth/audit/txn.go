package audit

import (
	"cmp"
	"strings"

	"github.com/zabra/zabra/internal/auth"
	"github.com/zabra/zabra/internal/opcode"
	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

const ephemeralDeletion = "ephemeralZNodeDeletionOnSessionCloseOrExpire"

// Write records a client's write: each change of one that succeeded, or the
// failure, which names requestPath. It keeps nothing that txn borrows.
func (l *Log) Write(client Client, txn *tree.Txn, requestPath string) {
	base := record{session: txn.Session.String(), user: auth.Names(client.Identities)}
	if client.Addr.IsValid() {
		base.ip = client.Addr.String()
	}
	if txn.Code == wire.OK {
		l.addEffects(base, txn)
		return
	}
	base.operation, base.result = cmp.Or(opcode.Of(txn.Op).Audited, txn.Op.String()), "failure"
	if txn.Op != wire.OpMulti {
		base.znode = requestPath
	}
	l.add(base)
}

// LeaderWrite records the ephemerals that an expiry removed. The leader's other writes are not audited.
func (l *Log) LeaderWrite(txn *tree.Txn) {
	if prepare.EndsSession(txn.Op) {
		l.addEffects(record{session: txn.Session.String(), user: l.serverUser}, txn)
	}
}

var modeNames = [...]string{
	"persistent", "ephemeral", "persistent_sequential", "ephemeral_sequential",
	"container", "persistent_with_ttl", "persistent_sequential_with_ttl",
}

func (l *Log) addEffects(base record, txn *tree.Txn) {
	for i := range txn.Effects {
		e, r := &txn.Effects[i], base
		r.znode, r.result = strings.Clone(e.Path), "success"
		switch {
		case e.Kind == tree.Create:
			r.operation, r.znodeType = "create", modeNames[e.Mode]
		case e.Kind == tree.Delete && prepare.EndsSession(txn.Op):
			r.operation = ephemeralDeletion
		case e.Kind == tree.Delete:
			r.operation = "delete"
		case e.Kind == tree.SetData && txn.Op == wire.OpReconfig:
			r.operation = "reconfig"
		case e.Kind == tree.SetData:
			r.operation = "setData"
		case e.Kind == tree.SetACL:
			r.operation, r.acl = "setAcl", aclText(e.ACL)
		default:
			continue
		}
		l.add(r)
	}
}

// aclText leaves out password hashes.
func aclText(encoded []byte) string {
	d := wire.NewDecoder(encoded)
	var entries []string
	for _, entry := range d.ACLs() {
		entries = append(entries, entry.Scheme+":"+auth.Identity{Scheme: entry.Scheme, ID: entry.ID}.Name()+":"+entry.Perms.String())
	}
	return strings.Join(entries, ",")
}
