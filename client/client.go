package client

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zabra/zabra/wire"
)

const (
	// closeTimeout bounds the wait for a server to confirm Close.
	closeTimeout = 5 * time.Second
	// maxUntoldStates bounds the states that wait for OnState. The oldest go first.
	maxUntoldStates = 1024
)

// Client is a session with an ensemble. It is safe for concurrent use.
type Client struct {
	options Options
	root    chroot
	watches watchTable
	current atomic.Pointer[conn] // nil between connections
	calls   sync.Pool            // not shared, since a channel cannot cross between synctest bubbles

	// life ends with the last session, and its cause says why.
	life context.Context
	end  context.CancelCauseFunc
	// trust ends with life, or as soon as Close begins: a lock must be in doubt
	// before the server is asked to release it.
	trust    context.Context
	distrust context.CancelCauseFunc
	tenure   tenure

	stopped   chan struct{} // closed when the session's goroutine has finished
	closeOnce sync.Once

	mu       sync.Mutex // guards the rest
	state    State
	changed  chan struct{} // closed and replaced with each state
	untold   []State
	telling  bool
	id       wire.SessionID
	timeout  time.Duration
	failures map[endpoint]string // why each address last failed, since the last connection
	recipes  sync.WaitGroup      // added to only while life lasts
	// term ends when RenewSession replaces the session, and at no other time.
	term      context.Context
	supersede context.CancelFunc
}

// Connect opens a session. servers is a connect string: host:port pairs
// separated by commas, and perhaps a chroot, as in "a:2181,b:2181/app". The
// port defaults to 2181, and options may be nil.
//
// It tries the servers until one accepts, ctx ends or the session timeout has
// passed. Once it has returned, ctx has no effect on the client.
func Connect(ctx context.Context, servers string, options *Options) (*Client, error) {
	endpoints, root, err := parseConnectString(servers)
	if err != nil {
		return nil, err
	}
	filled, err := options.withDefaults()
	if err != nil {
		return nil, err
	}
	c := newClient(root, filled)
	resolve := net.DefaultResolver.LookupHost
	if filled.Dial != nil {
		resolve = func(_ context.Context, host string) ([]string, error) { return []string{host}, nil }
	}
	c.setState(StateConnecting)
	s := &session{client: c, ring: newRing(endpoints, resolve), credentials: filled.Credentials}
	go s.run()
	if _, err := c.connection(ctx); err != nil {
		c.end(ErrClosed)
		<-c.stopped
		return nil, fmt.Errorf("connect to %s: %w", servers, err)
	}
	return c, nil
}

func newClient(root chroot, options Options) *Client {
	c := &Client{
		options: options, root: root, timeout: options.SessionTimeout,
		stopped: make(chan struct{}), changed: make(chan struct{}), failures: map[endpoint]string{},
	}
	c.calls.New = newPooledCall
	c.watches = watchTable{root: root, backlog: options.WatchBacklog, byPath: map[string]watchSet{}}
	c.life, c.end = context.WithCancelCause(context.Background())
	c.trust, c.distrust = context.WithCancelCause(c.life)
	c.term, c.supersede = context.WithCancel(context.Background())
	c.tenure.born = time.Now()
	return c
}

// Close ends the session, which deletes its ephemeral nodes, and waits for the
// client's goroutines. An error means that no server confirmed this, so that
// the nodes may stay until the session times out. Later calls do nothing.
func (c *Client) Close() (err error) {
	c.closeOnce.Do(func() {
		c.distrust(ErrClosed)
		err = c.closeSession()
		c.end(ErrClosed)
		<-c.stopped
		c.recipes.Wait()
	})
	return err
}

func (c *Client) closeSession() error {
	if c.Err() != nil {
		return nil
	}
	r := request{op: wire.OpCloseSession}
	if c.current.Load() == nil {
		return r.failure(ErrNoServer)
	}
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_, err := c.do(ctx, r)
	return err
}

// Done is closed when the session has ended, for any reason, and no other will replace it.
func (c *Client) Done() <-chan struct{} { return c.life.Done() }

// Err says why the session has ended. Until then it returns nil.
func (c *Client) Err() error { return context.Cause(c.life) }

// State returns the session's present state.
func (c *Client) State() State {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.Err(); err != nil {
		return finalState(err)
	}
	return c.state
}

// SessionID returns the session's id, which its ephemeral nodes show as their owner.
func (c *Client) SessionID() wire.SessionID {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.id
}

// SessionTimeout returns the timeout that the server granted.
func (c *Client) SessionTimeout() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.timeout
}

// Server returns the host:port of the server in use, or "" between connections.
func (c *Client) Server() string {
	if cn := c.current.Load(); cn != nil {
		return cn.server.String()
	}
	return ""
}

// connection waits, for a session timeout at most, for a connection that works.
func (c *Client) connection(ctx context.Context) (*conn, error) {
	if cn := c.current.Load(); cn != nil && !cn.broken.Load() {
		return cn, nil
	}
	patience := time.NewTimer(c.SessionTimeout())
	defer patience.Stop()
	for {
		c.mu.Lock()
		changed := c.changed
		c.mu.Unlock()
		if cn := c.current.Load(); cn != nil && !cn.broken.Load() {
			return cn, nil
		}
		select {
		case <-changed:
		case <-c.Done():
			return nil, c.Err()
		case <-patience.C:
			return nil, c.noServer()
		case <-ctx.Done():
			return nil, fmt.Errorf("%w (%w)", c.noServer(), ctx.Err())
		}
	}
}

func (c *Client) noServer() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.failures) == 0 {
		return fmt.Errorf("%w: none has answered yet", ErrNoServer)
	}
	return fmt.Errorf("%w: %s", ErrNoServer, strings.Join(slices.Sorted(maps.Values(c.failures)), "; "))
}

// spawn runs a recipe's goroutine, which must end when the session does.
func (c *Client) spawn(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.Err() != nil {
		go f() // Close may be waiting already, and f has nothing left to wait for.
		return
	}
	c.recipes.Go(f)
}

func (c *Client) setState(state State) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state = state; state == StateConnected || state == StateReadOnly {
		clear(c.failures)
	}
	close(c.changed)
	c.changed = make(chan struct{})
	if c.options.OnState == nil {
		return
	}
	if len(c.untold) == maxUntoldStates {
		c.untold = c.untold[1:]
	}
	c.untold = append(c.untold, state)
	if !c.telling {
		c.telling = true
		go c.tellStates() // Close does not wait for it, because OnState may call Close.
	}
}

func (c *Client) tellStates() {
	for {
		c.mu.Lock()
		states := c.untold
		c.untold, c.telling = nil, len(states) > 0
		c.mu.Unlock()
		if len(states) == 0 {
			return
		}
		for _, state := range states {
			c.options.OnState(state)
		}
	}
}

func finalState(cause error) State {
	switch {
	case errors.Is(cause, ErrSessionExpired):
		return StateExpired
	case errors.Is(cause, ErrAuthFailed):
		return StateAuthFailed
	}
	return StateClosed
}
