package tests

import (
	"errors"
	"io"
	"log"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zabra/zabra/internal/rig/testbed"
)

func proxyTo(t *testing.T, s *testbed.Server) *testbed.Proxy {
	t.Helper()
	proxy, err := testbed.NewProxy(s.Addr)
	check(t, err)
	t.Cleanup(proxy.Close)
	return proxy
}

func goZooKeeper(t *testing.T, addr string) *zk.Conn {
	t.Helper()
	conn, _, err := zk.Connect([]string{addr}, 40*time.Second, zk.WithLogger(log.New(io.Discard, "", 0)))
	check(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func TestGoZooKeeperLock(t *testing.T) {
	t.Parallel()
	s := standalone(t, nil)
	c := connect(t, s)
	c.do(create("/counter", "0"))
	var workers sync.WaitGroup
	for range 4 {
		conn := goZooKeeper(t, s.Addr)
		workers.Go(func() {
			for range 20 {
				lock := zk.NewLock(conn, "/locks/counter", zk.WorldACL(zk.PermAll))
				lockErr := lock.Lock()
				data, _, getErr := conn.Get("/counter")
				n, parseErr := strconv.Atoi(string(data))
				_, setErr := conn.Set("/counter", []byte(strconv.Itoa(n+1)), -1)
				if err := errors.Join(lockErr, getErr, parseErr, setErr, lock.Unlock()); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	workers.Wait()
	c.wantData("/counter", "80")
}

func TestGoZooKeeperMultiAndReconnect(t *testing.T) {
	t.Parallel()
	s := standalone(t, nil)
	proxy := proxyTo(t, s)
	conn := goZooKeeper(t, proxy.Addr())
	check(t, conn.AddAuth("digest", []byte("ann:secret")))
	requests := []any{
		&zk.CreateRequest{Path: "/private", Acl: zk.AuthACL(zk.PermAll), Flags: zk.FlagEphemeral},
		&zk.SetDataRequest{Path: "/private", Data: []byte("mine"), Version: 0},
	}
	if results, err := conn.Multi(requests...); err != nil || results[0].String != "/private" || results[1].Stat.Version != 1 {
		t.Fatalf("a multi gives %+v, %v", results, err)
	}
	if _, err := conn.Multi(requests...); !errors.Is(err, zk.ErrNodeExists) {
		t.Errorf("repeating it gives %v", err)
	}
	_, _, events, err := conn.ChildrenW("/")
	check(t, err)

	proxy.Refuse()
	connect(t, s).do(create("/meanwhile", ""))
	proxy.Heal()
	select {
	case event := <-events:
		if event.Type != zk.EventNodeChildrenChanged {
			t.Errorf("the event is %+v", event)
		}
	case <-time.After(testbed.Patience):
		t.Fatal("the watch missed a change made while disconnected")
	}
	if data, stat, err := conn.Get("/private"); err != nil || string(data) != "mine" || stat.EphemeralOwner != conn.SessionID() {
		t.Errorf("after the reconnect: %q, %+v, %v", data, stat, err)
	}
}
