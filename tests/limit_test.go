package tests

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/internal/control"
	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

func TestLimitedClientsAreSlowedAndNotFailed(t *testing.T) {
	t.Parallel()
	const timeout = 4 * time.Second
	s := startControlled(t, testbed.Options{}).Servers[0]
	connect(t, s).do(create("/slow", ""), create("/slowly", ""), create("/large", strings.Repeat("x", 100_000)), create("/counted", ""))
	operator{t, s}.run("limit /slow --reads 0.01")

	// Each outlasts its timeout with next to no request answered, and then has them all.
	outlast := func(t *testing.T, name string, send func(*client.Client) []*client.Pending) {
		c, err := client.Connect(t.Context(), s.Addr, &client.Options{SessionTimeout: timeout, Credentials: []client.Credential{{Scheme: "digest", Secret: name + ":x"}}})
		check(t, err)
		defer c.Close()
		operator{t, s}.run("limit digest:" + name + " --reads 0.01")
		calls := send(c)
		operator{t, s}.run("limit --remove digest:" + name)
		for i, call := range calls {
			if _, err := call.Wait(t.Context()); err != nil {
				t.Fatalf("call %d: %v", i, err)
			}
		}
		if served := strings.Count(s.Log(), c.SessionID().String()); served != 1 {
			t.Errorf("the session is in the log %d times, and not only as opened", served)
		}
	}
	pipeline := func(depth int, pause time.Duration) func(*client.Client) []*client.Pending {
		return func(c *client.Client) (calls []*client.Pending) {
			for range depth {
				calls = append(calls, c.Go(t.Context(), client.GetOp{Path: "/slowly"}))
			}
			for began := time.Now(); time.Since(began) < timeout*3/2; time.Sleep(pause) {
				calls = append(calls, c.Go(t.Context(), client.GetOp{Path: "/slowly"}))
			}
			return calls
		}
	}
	together(t, map[string]func(*testing.T){
		"waiting":     func(t *testing.T) { outlast(t, "waiting", pipeline(5, timeout*3/2)) },
		"sending":     func(t *testing.T) { outlast(t, "sending", pipeline(5, timeout/20)) },
		"deep":        func(t *testing.T) { outlast(t, "deep", pipeline(20_000, timeout/20)) },
		"never pings": func(t *testing.T) { wantPingsUnasked(t, connectWithTimeout(t, s, timeout)) },
		"frozen with a lock": func(t *testing.T) {
			c := connectWithTimeout(t, s, timeout)
			c.do(ephemeral("/lock"))
			check(t, c.Send(slices.Repeat([]testbed.Request{testbed.GetData("/slow")}, 100)...))
			for frames := 0; ; frames++ {
				if _, err := c.Receive(); errors.Is(err, io.EOF) {
					return
				} else if err != nil || frames > 10 {
					t.Fatalf("it is kept alive for %d frames; %v", frames, err)
				}
			}
		},
		"bytes": func(t *testing.T) {
			operator{t, s}.run("limit /large --bytes 200KB")
			wantToTake(t, connect(t, s), time.Second, testbed.GetData("/large"), 6)
			operator{t, s}.awaitHits(control.Limit, "/large")
		},
		"multi": func(t *testing.T) {
			operator{t, s}.run("limit /counted --writes 4")
			wantToTake(t, connect(t, s), time.Second, testbed.Multi(set("/slowly", ""), set("/counted", ""), set("/counted", "")), 6)
		},
	})
}

func wantToTake(t *testing.T, c session, least time.Duration, request testbed.Request, times int) {
	began := time.Now()
	for range times {
		c.do(request)
	}
	if took := time.Since(began); took < least {
		t.Errorf("%d requests took only %v", times, took)
	}
}

// wantPingsUnasked is a client like C's, which sends no ping while it awaits a reply. It owns nothing, so it may stay.
func wantPingsUnasked(t *testing.T, c session) {
	check(t, c.Send(testbed.GetData("/slow"), testbed.GetData("/slow"), testbed.GetData("/slow"), testbed.GetData("/slow")))
	for pings := 0; pings < 5; {
		reply, err := c.Receive()
		check(t, err)
		if reply.Xid != wire.XidPing {
			continue
		}
		if pings++; reply.Zxid != 0 {
			t.Errorf("a reply out of turn vouches for zxid %v", reply.Zxid)
		}
	}
}

func TestSlowRequestsAreLogged(t *testing.T) {
	t.Parallel()
	s := standalone(t, settings{"zabra.slowRequest": "20ms", "flushDelay": "50"})
	c := connect(t, s)
	c.do(create("/a", ""))
	awaitLogLine(t, s, "a request was slow", c.LocalAddr().String(), c.Granted.Session.String(), "operation=create path=/a ", "raise=zabra.slowRequest")
	awaitLogLine(t, s, "a request was slow", c.LocalAddr().String(), "operation=createSession ")
}
