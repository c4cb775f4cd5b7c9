// Package prepare turns clients' writes into transactions, on the leader.
//
// A write is checked, in ZooKeeper's order, against the tree plus every
// transaction that has been prepared and not yet applied. One that fails a check
// still becomes a transaction, which holds only its error, so that its reply keeps
// its place. A request is dropped, and takes no zxid, if it is a repeat, is out of
// sequence, or comes from a connection that no longer owns an open session.
//
// A Preparer reads the tree without locks. The caller must keep its methods and
// tree.Apply from overlapping, and must apply all that it prepares, in order, or
// else discard the Preparer.
//
// Each method that takes a batch appends at most one transaction, with the given
// zxid and time in milliseconds, and reports whether it did.
package prepare

import (
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/zabra/zabra/internal/auth"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// Options are the settings that decide the fate of writes. The zero value has ZooKeeper's defaults.
type Options struct {
	Auth         *auth.Registry // nil for the default schemes
	TTL          bool           // extendedTypesEnabled
	EnforceQuota bool
	// MaxNeverUsed is how long a container that never had a child may stay. 0 is for ever.
	MaxNeverUsed time.Duration
	// MaxReaped bounds what one call of ReapCandidates returns. 0 is no bound.
	MaxReaped int
	// StepNodes lets a test end small sessions in steps, of this many nodes.
	StepNodes int
	Logger    *slog.Logger // nil for none
}

// Preparer checks the writes of one leadership.
type Preparer struct {
	tree    *tree.Tree
	options Options

	// The state that transactions in flight will leave.
	nodes    overlay
	quotas   quotaLedger
	sessions map[wire.SessionID]*session // those met so far, until their close is applied
	closing  queue[wire.SessionID]
	config   []byte // the data of /zookeeper/config
	rules    []byte // the data of the rules' node
	level    wire.FeatureLevel

	endings        []ending // the first takes its steps
	lastEndingStep wire.Zxid
	shortage       Shortage

	// The request in hand.
	txn      tree.Txn
	steps    []step
	caller   caller
	owner    *session
	removals removalBudget
	growth   int64 // roughly, in bytes of memory
}

// New returns a Preparer for a tree that has applied the whole history.
func New(t *tree.Tree, options Options) *Preparer {
	if options.Auth == nil {
		options.Auth, _ = auth.NewRegistry(auth.Options{}) // The defaults are valid.
	}
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	return &Preparer{
		tree: t, options: options,
		nodes:    overlay{tree: t, pending: newPathTable()},
		quotas:   quotaLedger{pending: map[*tree.Quota]usage{}},
		sessions: map[wire.SessionID]*session{},
		config:   t.Peek(tree.ConfigPath).Data(),
		rules:    storedRules(t),
		level:    t.FeatureLevel(),
		caller:   caller{registry: options.Auth},
	}
}

// Applied forgets the transactions through zxid, which the tree has applied.
func (p *Preparer) Applied(zxid wire.Zxid) {
	p.nodes.forget(zxid)
	p.quotas.forget(zxid)
	for id, ok := p.closing.popThrough(zxid); ok; id, ok = p.closing.popThrough(zxid) {
		delete(p.sessions, id)
	}
}

// Prefetch readies the cache for the first few of these encoded requests, and
// returns how many bytes it leaves for a later call.
func (p *Preparer) Prefetch(requests []byte) (left int) {
	paths := make([]string, 0, tree.PrefetchWidth)
	for r := new(Request); len(requests) > 0 && len(paths) < cap(paths); {
		requests, _ = DecodeRequest(requests, r) // Whoever prepares it reports the error.
		// Most writes begin with their path. For the others this only wastes a load.
		d := wire.NewDecoder(r.Body)
		path, _ := d.BorrowText()
		paths = append(paths, path)
	}
	p.tree.PrefetchForPeek(paths)
	return len(requests)
}

// Prepare takes any request but a reconfig, which it refuses as disabled.
func (p *Preparer) Prepare(batch []byte, r *Request, zxid wire.Zxid, now int64) (extended []byte, taken bool) {
	if IsHandshake(r.Op) {
		return p.handshake(batch, r, zxid, now)
	}
	s := p.admit(r, zxid, now)
	if s == nil {
		return batch, false
	}
	switch r.Op {
	case wire.OpCloseSession:
		p.end(s)
	case wire.OpReconfig:
		p.txn.Code = wire.ErrReconfigDisabled
	default:
		p.write(s, r)
	}
	p.introduce(s, r)
	return p.finish(batch)
}

// Refuse answers a write with code, which is not OK, without looking at it.
func (p *Preparer) Refuse(batch []byte, r *Request, code wire.Code, zxid wire.Zxid, now int64) (extended []byte, taken bool) {
	if p.admit(r, zxid, now) == nil {
		return batch, false
	}
	p.txn.Code = code
	return p.finish(batch)
}

// admit begins the transaction of a request, or returns nil if it is to be dropped.
func (p *Preparer) admit(r *Request, zxid wire.Zxid, now int64) *session {
	s := p.session(r.Session)
	if !s.expects(r) {
		return nil
	}
	s.Seq = r.Seq
	p.begin(r.Op, zxid, now)
	p.txn.Session, p.txn.Conn, p.txn.Seq = r.Session, r.Conn, r.Seq
	p.caller.reset(r.Identities)
	return s
}

func (p *Preparer) begin(op wire.Op, zxid wire.Zxid, now int64) {
	p.Applied(p.tree.Applied()) // Or a quota would count a write twice.
	p.txn.Op, p.txn.Zxid, p.txn.Time = op, zxid, now
	p.nodes.begin(zxid)
}

func (p *Preparer) finish(batch []byte) (extended []byte, taken bool) {
	batch = tree.AppendTxn(batch, &p.txn)
	p.txn.Reset()
	return batch, true
}

// write checks each step in the light of those before it. All take effect, or none.
func (p *Preparer) write(s *session, r *Request) {
	defer p.refuseOnPanic(r)
	p.steps, p.txn.Code = decodeSteps(p.steps[:0], r.Op, r.Body)
	if p.owner = s; r.Op == OpKeeperMulti {
		p.txn.Op = wire.OpMulti
	}
	if failed := p.runSteps(); failed >= 0 {
		if isMulti(r.Op) && p.txn.Code != wire.ErrMarshalling {
			p.txn.Steps, p.txn.FailedStep = int32(len(p.steps)), int32(failed)
		}
		p.nodes.rollBack()
		p.quotas.rollBack(p.txn.Zxid)
	}
	clear(p.steps) // They would keep the request's buffer alive.
	if cap(p.steps) > keptRoom {
		p.steps = nil
	}
}

// runSteps returns the one that failed, or -1.
func (p *Preparer) runSteps() (failed int) {
	p.growth, p.removals = 0, removalBudget{maxRemovedNodes, maxRemovedPathBytes}
	for i := range p.steps {
		if i%tree.PrefetchWidth == 0 && len(p.steps) > 1 {
			p.prefetchSteps(p.steps[i:])
		}
		if p.txn.Code = p.run(&p.steps[i]); p.txn.Code != wire.OK {
			return i
		}
	}
	if failed = p.refuseForShortage(); failed >= 0 {
		p.txn.Code = ErrShortage
	}
	return failed
}

// prefetchSteps is Prefetch for the first few of a multi's steps.
func (p *Preparer) prefetchSteps(steps []step) {
	paths := make([]string, 0, tree.PrefetchWidth)
	for i := range min(len(steps), cap(paths)) {
		paths = append(paths, steps[i].path)
	}
	p.tree.PrefetchForPeek(paths)
}

// refuseOnPanic answers a request that would kill this leader, and then each next one.
func (p *Preparer) refuseOnPanic(r *Request) {
	cause := recover()
	if cause == nil {
		return
	}
	p.options.Logger.Error("refusing a write that could not be checked; this is a bug in the server or an auth provider",
		"operation", r.Op.String(), "session", r.Session, "cause", fmt.Sprint(cause), "stack", string(debug.Stack()))
	p.nodes.rollBack()
	p.quotas.rollBack(p.txn.Zxid)
	p.txn.Code, p.steps = wire.ErrSystem, nil
}

// checks has a function for each opcode that is a step. It emits the effects, or gives the error.
var checks = [...]func(*Preparer, *step) wire.Code{
	wire.OpCreate:            (*Preparer).create,
	wire.OpCreate2:           (*Preparer).create,
	wire.OpCreateContainer:   (*Preparer).create,
	wire.OpCreateTTL:         (*Preparer).create,
	wire.OpCreateIfNotExists: (*Preparer).createIfNotExists,
	wire.OpSetData:           (*Preparer).setData,
	wire.OpSetACL:            (*Preparer).setACL,
	wire.OpDelete:            (*Preparer).delete,
	wire.OpTryRemove:         (*Preparer).tryRemove,
	wire.OpRemoveRecursive:   (*Preparer).removeRecursive,
	wire.OpCheck:             (*Preparer).check,
	wire.OpCheckNotExists:    (*Preparer).check,
	wire.OpCheckStat:         (*Preparer).check,
}

func (p *Preparer) run(s *step) wire.Code {
	if p.touchesRules(s) {
		return wire.ErrNoAuth
	}
	return checks[s.op](p, s)
}

func (p *Preparer) emit(e tree.Effect) { p.txn.Effects = append(p.txn.Effects, e) }
