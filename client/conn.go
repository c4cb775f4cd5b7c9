package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zabra/zabra/wire"
)

// maxUnsent is how many bytes may wait for the socket before senders wait too.
const maxUnsent = 1 << 20

// errBroken means that a request was not taken, and may go to the next connection.
var errBroken = errors.New("connection is broken")

// conn is one connection. Callers encode their requests straight into its
// buffer, writeLoop sends whatever has gathered there, and the session's
// goroutine reads the replies.
type conn struct {
	session *session
	server  endpoint
	socket  net.Conn
	born    time.Time // the other times are offsets from it
	wake    chan struct{}
	broken  atomic.Bool // set under mu
	// identified is closed once the client has logged in. A server may end a session that pings before.
	identified chan struct{}

	// trust lasts for as long as this connection does, or until Close begins.
	trust    context.Context
	distrust context.CancelCauseFunc

	// Set by the handshake.
	timeout  time.Duration
	readOnly bool

	// The session's goroutine owns these.
	frames frameReader
	// lease is when the session can no longer be taken for alive. It counts from
	// when the newest answered request was sent, not from when its answer came:
	// the server's own clock for the session cannot have started before that.
	lease time.Duration
	// proven is the lease without pings, whose answers Zabra may send unasked.
	proven time.Duration
	// vouches is set once the lease counts towards the client's tenure.
	vouches bool
	// Replies to a deep backlog leave the lease behind, but show that the server
	// works. So they keep the connection, until patience.
	answered bool // since the last Read
	patience time.Duration

	mu     sync.Mutex // guards the rest
	unsent []byte
	room   chan struct{} // made by a sender that waits, closed when unsent is taken
	xid    wire.Xid
	// provedAt is when the newest ping, or the newest request that has been answered, was sent.
	provedAt time.Duration
	// Calls that await their replies. ZooKeeper answers auth out of turn.
	ordered, auths, pings callQueue
}

func newConn(s *session, server endpoint, socket net.Conn) *conn {
	cn := &conn{session: s, server: server, socket: socket, born: time.Now(), wake: make(chan struct{}, 1), identified: make(chan struct{})}
	cn.trust, cn.distrust = context.WithCancelCause(s.client.trust)
	cn.frames = newFrameReader(cn)
	return cn
}

func (cn *conn) now() time.Duration { return time.Since(cn.born) }

// Read gives up when both lease and patience have run out, however many events keep arriving.
func (cn *conn) Read(p []byte) (int, error) {
	if cn.answered {
		cn.answered, cn.patience = false, cn.now()+cn.timeout*2/3
	}
	if err := cn.socket.SetReadDeadline(cn.born.Add(max(cn.lease, cn.patience))); err != nil {
		return 0, err
	}
	return cn.socket.Read(p)
}

func (cn *conn) renewLease(sent time.Duration) {
	if cn.lease = max(cn.lease, sent+cn.timeout*2/3); cn.vouches {
		cn.session.client.tenure.extendTo(cn.born.Add(cn.lease))
	}
}

// vouch is for when the watches are restored, so that a lock would hear of its node's
// deletion. A read-only server cannot keep the session alive.
func (cn *conn) vouch() {
	cn.vouches = !cn.readOnly
	cn.renewLease(0)
}

func (cn *conn) greet(hello *wire.Handshake, deadline time.Time) (answer wire.Handshake, err error) {
	cn.lease = deadline.Sub(cn.born)
	if err := cn.socket.SetDeadline(deadline); err != nil {
		return answer, err
	}
	if _, err := cn.socket.Write(wire.AppendConnectRequest(nil, hello)); err != nil {
		return answer, err
	}
	frame, err := cn.frames.next()
	if err != nil {
		return answer, fmt.Errorf("no answer to the handshake: %w", err)
	}
	d := wire.NewDecoder(frame)
	if answer = d.ConnectResponse(); d.Err() != nil {
		return answer, fmt.Errorf("%w to the handshake", ErrMalformedReply)
	}
	cn.timeout, cn.readOnly, cn.lease = answer.Timeout, answer.ReadOnly, 0
	cn.renewLease(0)
	cn.proven = cn.lease
	return answer, cn.socket.SetWriteDeadline(time.Time{})
}

// send queues a call, once there is room.
func (cn *conn) send(ctx context.Context, call *call) error {
	cn.mu.Lock()
	for len(cn.unsent) >= maxUnsent {
		if cn.room == nil {
			cn.room = make(chan struct{})
		}
		room := cn.room
		cn.mu.Unlock()
		select {
		case <-room:
		case <-ctx.Done():
			return ctx.Err()
		}
		cn.mu.Lock()
	}
	defer cn.mu.Unlock()
	return cn.enqueue(call)
}

// sendNow queues one of the client's own requests, which never wait for room.
func (cn *conn) sendNow(r request) (*call, error) {
	call := &call{request: r, done: make(chan struct{})}
	cn.mu.Lock()
	defer cn.mu.Unlock()
	return call, cn.enqueue(call)
}

func (cn *conn) enqueue(call *call) error {
	if cn.broken.Load() {
		return errBroken
	}
	c := cn.session.client
	call.xid, call.sent = cn.nextXid(call.op), cn.now()
	b, start := wire.BeginRequest(cn.unsent, call.xid, call.op)
	b = c.appendBody(b, &call.request)
	if size := len(b) - start - wire.FramePrefixSize; size > c.options.MaxRequestSize {
		return fmt.Errorf("%w: the request takes %d bytes, and the limit is %d", ErrBadArguments, size, c.options.MaxRequestSize)
	}
	cn.unsent = wire.EndFrame(b, start)
	cn.queueFor(call.xid).push(call)
	if call.op == wire.OpPing {
		cn.provedAt = call.sent
	}
	if start == 0 {
		cn.wakeWriter()
	}
	return nil
}

func (cn *conn) nextXid(op wire.Op) wire.Xid {
	switch op {
	case wire.OpPing:
		return wire.XidPing
	case wire.OpAuth:
		return wire.XidAuth
	default:
		cn.xid = cn.xid%math.MaxInt32 + 1
		return cn.xid
	}
}

func (cn *conn) queueFor(xid wire.Xid) *callQueue {
	switch xid {
	case wire.XidPing:
		return &cn.pings
	case wire.XidAuth:
		return &cn.auths
	default:
		return &cn.ordered
	}
}

func (cn *conn) wakeWriter() {
	select {
	case cn.wake <- struct{}{}:
	default:
	}
}

func (cn *conn) writeLoop() {
	idle := time.NewTimer(math.MaxInt64)
	defer idle.Stop()
	identified := cn.identified
	var batch []byte
	for !cn.broken.Load() {
		select {
		case <-identified:
			identified = nil
			idle.Reset(0)
			continue
		case <-idle.C:
			idle.Reset(cn.pingIfIdle())
			continue
		case <-cn.wake:
		}
		// One read wakes many callers. Yielding lets them all join this write,
		// and costs nothing when nobody else is ready to run.
		runtime.Gosched()
		if batch = cn.takeUnsent(batch); len(batch) == 0 {
			continue
		}
		if _, err := cn.socket.Write(batch); err != nil {
			return // The reader will meet the failure too, after any last replies.
		}
	}
}

// pingIfIdle returns the time until it should be called again. Requests that wait
// for their answers, as under a server's limit, prove nothing, so it pings then too.
func (cn *conn) pingIfIdle() time.Duration {
	cn.mu.Lock()
	wait := cn.provedAt + cn.timeout/3 - cn.now()
	cn.mu.Unlock()
	if wait > 0 {
		return wait
	}
	_, _ = cn.sendNow(request{op: wire.OpPing}) // A broken connection needs none.
	return cn.timeout / 3
}

func (cn *conn) takeUnsent(spare []byte) []byte {
	cn.mu.Lock()
	defer cn.mu.Unlock()
	batch := cn.unsent
	cn.unsent = spare[:0]
	if cn.room != nil {
		close(cn.room)
		cn.room = nil
	}
	return batch
}

// hangUp makes the reader fail. Any goroutine may call it.
func (cn *conn) hangUp() { closeSocket(cn.socket) }

// closeSocket skips TLS's farewell, which can wait for seconds on a silent peer.
func closeSocket(socket net.Conn) {
	if secure, ok := socket.(*tls.Conn); ok {
		socket = secure.NetConn()
	}
	_ = socket.Close()
}

// abandon ends the connection and fails every call that is still unanswered.
func (cn *conn) abandon(cause error) {
	c := cn.session.client
	err := c.Err()
	if err == nil {
		err = fmt.Errorf("%w: %v: %w", ErrConnectionLost, cn.server, cause)
	}
	cn.mu.Lock()
	cn.broken.Store(true)
	cn.mu.Unlock()
	if cn.vouches && c.options.RideOutReconnections && !errors.Is(cause, ErrSessionExpired) {
		c.tenure.shortenTo(cn.born.Add(cn.proven))
	} else if cn.vouches {
		c.tenure.revoke(err)
	}
	cn.distrust(err)
	cn.hangUp()
	cn.takeUnsent(nil)
	cn.wakeWriter()
	for _, queue := range []*callQueue{&cn.ordered, &cn.auths, &cn.pings} {
		for call := queue.pop(); call != nil; call = queue.pop() {
			call.finish(call.unanswered(err))
		}
	}
}
