package replica

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/internal/zookeeper/apache"
	"github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/internal/zookeeper/quorum"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// The seat is server 1, and server 3 leads.
const seatVoters = "server.1=a:1:2\nserver.2=b:1:2\nserver.3=c:1:2\n"

func zxid(epoch, counter int) wire.Zxid { return wire.Zxid(epoch)<<32 | wire.Zxid(counter) }

// zxids lists the first transactions of an epoch.
func zxids(epoch, count int) (all []wire.Zxid) {
	for i := range count {
		all = append(all, zxid(epoch, i+1))
	}
	return all
}

func proposal(z wire.Zxid, session wire.SessionID, xid wire.Xid, op wire.Op, payload []byte) quorum.Packet {
	header := wire.AppendInt64(wire.AppendInt32(wire.AppendInt64(nil, session), xid), z)
	return quorum.Packet{Type: quorum.Proposal, Zxid: z, Data: append(wire.AppendInt32(wire.AppendInt64(header, int64(1)), op), payload...)}
}

// opening proposes a session whose id is the zxid, so that a tree shows which transactions it holds.
func opening(z wire.Zxid) quorum.Packet {
	return proposal(z, wire.SessionID(z), 0, wire.OpCreateSession, wire.AppendInt32(nil, int32(4000)))
}

func commit(z wire.Zxid) quorum.Packet { return quorum.Packet{Type: quorum.Commit, Zxid: z} }

func treeOf(history []wire.Zxid) *tree.Tree {
	t := tree.New(tree.Options{Shards: 1})
	for _, z := range history {
		id := wire.SessionID(z)
		t.Apply(&tree.Txn{Zxid: z, Session: id, Timeout: 4 * time.Second, Password: apache.Password(id), Effects: []tree.Effect{{Kind: tree.PutSession}}})
	}
	return t
}

func heldBy(t *tree.Tree) (history []wire.Zxid) {
	for _, s := range t.Sessions() {
		history = append(history, wire.Zxid(s.ID))
	}
	return history
}

// seatRig is a real Core on a simulated disk, whose peers are the test.
type seatRig struct {
	*recorder
	t    testing.TB
	disk *vfs.Mem
	core *Core
	now  time.Time

	link      quorum.Link // 0 after a hang-up
	asked     wire.Epoch  // by the last leader
	sent      []quorum.Packet
	notified  map[wire.ServerID][]quorum.Notification
	answered  []tree.Txn
	dismissed int
	left      bool
	forceVote bool
	// onSend sees each packet at the moment when it leaves.
	onSend func(quorum.Packet)
}

func (r *seatRig) Start(quorum.Handler)                   {}
func (r *seatRig) Stop()                                  {}
func (r *seatRig) HangUp()                                { r.link = 0 }
func (r *seatRig) Dismiss()                               { r.dismissed++ }
func (r *seatRig) Dial(link quorum.Link, _ wire.ServerID) { r.link, r.sent = link, nil }

func (r *seatRig) Send(p quorum.Packet) {
	if r.sent = append(r.sent, p); r.onSend != nil {
		r.onSend(p)
	}
}

func (r *seatRig) Notify(to wire.ServerID, n quorum.Notification) {
	r.notified[to] = append(r.notified[to], n)
}

func (r *seatRig) Applied(txn *tree.Txn, _ []tree.Outcome) {
	r.answered = append(r.answered, tree.Txn{Session: txn.Session, Conn: txn.Conn, Seq: txn.Seq, Op: txn.Op, Code: txn.Code})
}

func (r *seatRig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *seatRig) storeOptions() store.Options {
	return store.Options{FS: r.disk, DataDir: "data", SegmentSize: 8 << 10, Loaders: 1, Tree: tree.Options{Shards: 1}}
}

// newSeat has imported a history, or has an empty directory.
func newSeat(t testing.TB, seed uint64, imported []wire.Zxid) *seatRig {
	r := &seatRig{t: t, disk: vfs.NewMem(seed), now: time.Unix(1, 0)}
	if imported != nil {
		r.must(store.Create(t.Context(), r.storeOptions(), store.Seed{Tree: treeOf(imported)}))
	}
	r.boot()
	return r
}

func (r *seatRig) boot() {
	members, err := member.ParseText(seatVoters)
	r.must(err)
	r.recorder, r.notified, r.link, r.left = &recorder{}, map[wire.ServerID][]quorum.Notification{}, 0, false
	migration := &Migration{Links: r, Founded: func(wire.ServerID) bool { return false }, Left: func() { r.left = true }}
	r.core, err = NewCore(Options{ID: 1, Members: members, Clients: r, Store: r.storeOptions(), Migration: migration, ForceVote: r.forceVote}, Env{Now: func() time.Time { return r.now }})
	r.must(err)
	r.core.herald.PeerUp(2)
	r.core.herald.PeerUp(3)
}

// run does all that the member can, unless its disk fails.
func (r *seatRig) run() {
	c := r.core
	for c.runAlone(); c.err == nil; c.runAlone() {
		job := c.log.NextJob()
		if job == nil {
			return
		}
		c.log.EndJob(job, store.RunSteps(r.t.Context(), job.Step))
	}
}

func (r *seatRig) wait(d time.Duration) {
	r.now = r.now.Add(d)
	r.core.Tick()
	r.run()
}

func (r *seatRig) hear(from wire.ServerID, n quorum.Notification) {
	if r.core.err == nil {
		r.core.herald.Notified(from, n)
		r.run()
	}
}

func (r *seatRig) receive(packets ...quorum.Packet) {
	for _, p := range packets {
		if r.core.err == nil && r.link != 0 {
			r.core.seat.FromLeader(r.link, p)
			r.run()
		}
	}
}

func (r *seatRig) breakLink() {
	if r.core.err == nil && r.link != 0 {
		r.core.seat.LeaderDown(r.link, io.EOF)
		r.run()
	}
}

func settled(state quorum.State, epoch int) quorum.Notification {
	return quorum.Notification{State: state, Vote: quorum.Vote{Leader: 3, Epoch: int64(epoch)}, Members: seatVoters}
}

// promise goes as far as ACKEPOCH.
func (r *seatRig) promise(epoch int) {
	r.asked = wire.Epoch(epoch)
	r.wait(time.Second)
	r.hear(3, settled(quorum.Leading, epoch))
	r.receive(quorum.Packet{Type: quorum.LeaderInfo, Zxid: zxid(epoch, 0)})
}

// offer sends a method, transactions of which so many at the end are open, and NEWLEADER.
func (r *seatRig) offer(epoch int, method quorum.Packet, txns []wire.Zxid, open int) {
	r.receive(method)
	for i, z := range txns {
		if r.receive(opening(z)); i < len(txns)-open {
			r.receive(commit(z))
		}
	}
	r.receive(quorum.Packet{Type: quorum.NewLeader, Zxid: zxid(epoch, 0), Data: []byte(seatVoters)})
}

func (r *seatRig) join(epoch int, method quorum.Packet, txns []wire.Zxid, open int) {
	r.promise(epoch)
	r.offer(epoch, method, txns, open)
	r.receive(quorum.Packet{Type: quorum.UpToDate})
}

func diff() quorum.Packet             { return quorum.Packet{Type: quorum.Diff} }
func trunc(z wire.Zxid) quorum.Packet { return quorum.Packet{Type: quorum.Trunc, Zxid: z} }

// snapBytes is what follows a SNAP packet.
func (r *seatRig) snapBytes(history []wire.Zxid) []byte {
	const headerSize, sealSize = 16, 13
	var file bytes.Buffer
	r.must(apache.WriteSnapshot(&file, treeOf(history), nil))
	return wire.AppendString(file.Bytes()[headerSize:file.Len()-sealSize], "BenWasHere")
}

func (r *seatRig) snap(history []wire.Zxid) quorum.Packet {
	copied, _, err := apache.ReadCopy(bytes.NewReader(r.snapBytes(history)), apache.Options{Tree: tree.Options{Shards: 1}})
	r.must(err)
	return quorum.Packet{Type: quorum.Snap, Zxid: history[len(history)-1], Tree: copied}
}

// stored is what a power cut would leave at worst: the state, and every transaction in the tree or the log.
func (r *seatRig) stored() (store.State, []wire.Zxid) {
	options := r.storeOptions()
	options.FS = r.disk.Flushed().Clone()
	s, recovered, err := store.Open(options)
	r.must(err)
	defer s.Close()
	history := heldBy(recovered.Tree)
	for _, b := range recovered.Tail {
		history = append(history, b.Last)
	}
	return s.State(), history
}

func (r *seatRig) sentOf(kind quorum.Type) (all []wire.Zxid) {
	for _, p := range r.sent {
		if p.Type == kind {
			all = append(all, p.Zxid)
		}
	}
	return all
}

func (r *seatRig) want(what string, got, want any) {
	r.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.t.Fatalf("%s: have %v, want %v; the seat: %+v", what, got, want, r.core.seatStatus())
	}
}

func holdsAll(history, wanted []wire.Zxid) error {
	for _, z := range wanted {
		if !slices.Contains(history, z) {
			return errors.New("the disk lacks " + z.String())
		}
	}
	return nil
}
