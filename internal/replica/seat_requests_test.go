package replica

import (
	"testing"
	"time"

	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/internal/zookeeper/apache"
	"github.com/zabra/zabra/internal/zookeeper/quorum"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

const resumed = wire.SessionID(1<<32 | 1)

func (r *seatRig) submit(conn tree.ConnID, seq uint32, op wire.Op, body []byte) {
	r.core.Submit(prepare.AppendRequest(nil, &prepare.Request{Session: resumed, Conn: conn, Seq: seq, Op: op, Body: body}))
	r.run()
}

func (r *seatRig) resume(conn tree.ConnID) {
	password := apache.Password(resumed)
	r.submit(conn, 0, prepare.OpResumeSession, prepare.ResumeBody(time.Second, password[:]))
	r.receive(quorum.Packet{Type: quorum.Revalidate, Data: wire.AppendBool(wire.AppendInt64(nil, resumed), true)})
}

func seatWithAClient(t *testing.T) *seatRig {
	r, synced := newSeat(t, 1, firstHistory[:3]), quorum.Packet{Type: quorum.Sync}
	r.join(1, diff(), nil, 0)
	r.receive(synced) // of the first report
	r.resume(7)
	r.want("answers before the old connection's writes are settled", len(r.answered), 0)
	r.receive(synced)
	r.want("answers", r.answered, []tree.Txn{{Session: resumed, Conn: 7, Op: prepare.OpResumeSession}})
	r.answered, r.sent = nil, nil
	return r
}

func deletion() []byte { return wire.AppendInt32(wire.AppendString(nil, "/a"), int32(wire.AnyVersion)) }

// fail answers the first request that was sent.
func (r *seatRig) fail(z wire.Zxid, code wire.Code) {
	request := wire.NewDecoder(r.sent[0].Data)
	r.receive(proposal(z, wire.SessionID(request.Int64()), wire.Xid(request.Int32()), wire.OpError, wire.AppendInt32(nil, code)), commit(z))
}

func TestSeatForwardsNoRequestThatCouldBreakTheLeader(t *testing.T) {
	r := seatWithAClient(t)
	r.submit(7, 1, wire.OpDelete, deletion())
	r.submit(7, 2, wire.OpCheck, deletion())
	r.submit(7, 3, wire.OpCreate, deletion()[:5])
	r.want("requests, answers", []int{len(r.sent), len(r.answered)}, []int{1, 0})
	r.fail(zxid(1, 4), wire.ErrNoNode)
	r.want("answers", r.answered, []tree.Txn{
		{Session: resumed, Conn: 7, Seq: 1, Op: wire.OpDelete, Code: wire.ErrNoNode},
		{Session: resumed, Conn: 7, Seq: 2, Op: wire.OpCheck, Code: wire.ErrUnimplemented},
		{Session: resumed, Conn: 7, Seq: 3, Op: wire.OpCreate, Code: wire.ErrMarshalling},
	})
}

// ZooKeeper's leader would propose this, and no server could apply it.
func TestSeatRefusesALifetimeThatItsModeLacks(t *testing.T) {
	r := seatWithAClient(t)
	node := wire.AppendACLs(wire.AppendBuffer(wire.AppendString(nil, "/a"), nil), []wire.ACL{{Perms: wire.PermAll, Scheme: "world", ID: "anyone"}})
	r.submit(7, 1, wire.OpCreateTTL, wire.AppendInt64(wire.AppendInt32(node, wire.ModePersistent), int64(-1)))
	r.want("requests", len(r.sent), 0)
	r.want("answers", r.answered, []tree.Txn{{Session: resumed, Conn: 7, Seq: 1, Op: wire.OpCreateTTL, Code: wire.ErrBadArguments}})
}

func TestSeatLetsOneConnectionWriteForASession(t *testing.T) {
	r := seatWithAClient(t)
	r.submit(8, 0, prepare.OpResumeSession, prepare.ResumeBody(time.Second, make([]byte, wire.PasswordSize)))
	r.want("a wrong password", []any{len(r.sent), r.answered[0].Code}, []any{0, wire.ErrSessionExpired})
	r.resume(9)
	r.sent = nil
	r.submit(7, 1, wire.OpDelete, deletion())
	r.want("requests of the replaced connection", len(r.sent), 0)

	r.submit(9, 1, wire.OpDelete, deletion())
	r.fail(zxid(1, 4), wire.ErrSessionMoved)
	r.want("what closes the connection", r.answered[len(r.answered)-1], tree.Txn{Session: resumed, Op: prepare.OpResumeSession})
}

func TestSeatSendsNothingTwice(t *testing.T) {
	r := seatWithAClient(t)
	r.submit(7, 1, wire.OpDelete, deletion())
	r.wait(11 * time.Second)
	r.want("the link to a leader that does not answer", []any{r.link, r.dismissed}, []any{0, 1})
	r.submit(7, 2, wire.OpDelete, deletion())
	r.join(1, diff(), nil, 0)
	r.want("requests: only the sync of a report", len(r.sentOf(quorum.Request)), 1)
}
