package tree

import (
	"time"

	"github.com/zabra/zabra/wire"
)

// Txn is one transaction. It can be reused, and a decoded one borrows its
// effects' paths, data and ACLs from the bytes that it was decoded from.
type Txn struct {
	Zxid wire.Zxid
	Time int64 // the leader's clock, in milliseconds since 1970

	// Who asked. Conn and Seq are 0 when the leader did, and Seq is 0 for a handshake.
	Session wire.SessionID
	Conn    ConnID
	Seq     uint32

	Op wire.Op
	// Code is not OK if the request was refused. Then there are no effects, and
	// only the session's Seq advances.
	Code wire.Code
	// If one step of a multi was refused, Steps says how many it had, and
	// FailedStep which, from 0. Otherwise both are 0.
	Steps, FailedStep int32

	// Effects are in order. A multi has one for each step, but for a
	// recursive remove, which has a Delete for each node and then a Check.
	Effects []Effect

	// Timeout and Password belong to a PutSession effect.
	Timeout  time.Duration
	Password [wire.PasswordSize]byte
	// Level belongs to a SetFeatureLevel effect.
	Level wire.FeatureLevel
	// Client, unless it is empty, describes who asked. It holds for the session until another
	// transaction gives one. It is of level 2, is lost with a refusal, and does not count in the digest.
	Client []byte
}

// EffectKind says what an Effect does, and so which of its fields count.
type EffectKind uint8

// The kinds of effect. Their values are stored in logs.
const (
	// Create puts a new node at Path, with Data, ACL, Mode and TTL. An ephemeral
	// belongs to the transaction's session. The parent gets ParentCreated and a new pzxid.
	Create EffectKind = iota + 1
	// Delete removes the childless node at Path. The parent gets a new pzxid.
	Delete
	// SetData gives the node at Path its Data and Version, and a new mzxid and mtime.
	SetData
	// SetACL gives the node at Path its ACL, and Version as its aversion.
	SetACL
	// Check changes nothing. It keeps the place of a step that did nothing, for the reply.
	Check
	// PutSession opens or resumes the transaction's session, owned by its Conn.
	PutSession
	// CloseSession removes the transaction's session. The deletions of its ephemerals precede it.
	CloseSession
	// SetFeatureLevel gives the ensemble the transaction's Level. It is itself of level 2.
	SetFeatureLevel
	// SetCreated gives the node at Path ParentCreated as its own Created. It is of level 2.
	SetCreated
	// describeClient is how a transaction's Client is stored. It is never among its Effects.
	describeClient
)

// Effect is one change. It gives new values, never differences, so that it can
// be replayed over a state that may already include it.
type Effect struct {
	Kind          EffectKind
	WithStat      bool // the reply to this Create includes a Stat
	Mode          wire.CreateMode
	Version       int32
	ParentCreated int32 // see Node.Created
	TTL           time.Duration
	Path          string
	Data          []byte // nil is null
	ACL           []byte // as wire.AppendACLs encodes it
}

// Outcome is a node as it was right after a Create, SetData or SetACL effect.
type Outcome struct {
	Path string // the effect's own string
	Stat wire.Stat
}

// Config returns the text that a reconfig, a client's or the leader's own, gives
// to /zookeeper/config. It is borrowed like the effect's data.
func (txn *Txn) Config() (text []byte, ok bool) {
	if txn.Op != wire.OpReconfig || len(txn.Effects) != 1 {
		return nil, false
	}
	return txn.Effects[0].Data, true
}

func (txn *Txn) sessionRecord() Session {
	return Session{ID: txn.Session, Timeout: txn.Timeout, Password: txn.Password, Owner: txn.Conn}
}

// The next five functions are what an effect does to one node. Apply and Replay share them.

func (e *Effect) newNode(txn *Txn, acls aclTable) *node {
	return newNode(&Node{
		Path: e.Path, Data: e.Data,
		Czxid: txn.Zxid, Mzxid: txn.Zxid, Pzxid: txn.Zxid, Ctime: txn.Time, Mtime: txn.Time,
		Kind: KindOf(e.Mode), Owner: txn.Session, TTL: e.TTL,
	}, acls.intern(e.ACL))
}

func (e *Effect) assignParent(txn *Txn, parent *node) {
	parent.ownTraits()
	parent.pzxid = txn.Zxid
	if e.Kind == Create {
		parent.created = e.ParentCreated
	}
}

func (e *Effect) assignData(txn *Txn, n *node) {
	n.setData(e.Data)
	n.version, n.mzxid, n.mtime = e.Version, txn.Zxid, txn.Time
}

func (e *Effect) assignACL(n *node, acls aclTable) {
	n.ownTraits()
	n.acl, n.aversion = acls.intern(e.ACL), e.Version
}

func (e *Effect) assignCreated(n *node) {
	n.ownTraits()
	n.created = e.ParentCreated
}
