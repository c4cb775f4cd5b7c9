//go:build interop

package tests

import (
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/rig/testbed"
)

func TestInteropFrozenVolumeLeavesALockOneOwner(t *testing.T) {
	t.Parallel()
	together(t, map[string]func(*testing.T){
		"follower": func(t *testing.T) { freezeUnderALock(t, false) },
		"leader":   func(t *testing.T) { freezeUnderALock(t, true) },
	})
}

func freezeUnderALock(t *testing.T, victimLeads bool) {
	const timeout, syncLimit, slack = 10 * time.Second, 5 * time.Second, 5 * time.Second
	disk := newVolume(t)
	c := plan(t, testbed.Options{Voters: 3, Settings: steerable(settings{"tickTime": "1000", "initLimit": "20", "maxSessionTimeout": "1h"})})
	victim, healthy := c.Servers[0], c.Servers[1:]
	victim.DataDir = filepath.Join(disk.dir, "data")
	check(t, c.Start(t.Context()))
	awaitLevelRaised(t, c.Servers...)
	if victimLeads {
		moveLead(t, c, victim)
	} else {
		moveLead(t, c, healthy[0])
	}
	// No lease runs out on the second, so only the member can end its connection.
	owner, patient := hold(t, victim, "/lock", timeout), hold(t, victim, "/patient", endlessTimeout)
	rival := contend(t, owner.lock, healthy...)

	disk.freeze()
	frozenAt, watched := time.Now(), &vigil{t: t, server: victim}
	await(t, func() error {
		watched.look()
		if rival.wonAt.Load() == nil {
			return errors.New("the lock has not changed hands")
		}
		if _, closed := patient.closed(); (!closed || watched.unreadyAt.IsZero()) && time.Since(frozenAt) < syncLimit+slack {
			return errors.New("the member still has time to give up")
		}
		return nil
	})
	if watched.silenced {
		t.Logf("%v was silenced wholly", victim)
	} else {
		wantWithin(t, "/readyz gives 503", frozenAt, watched.unreadyAt, syncLimit+slack)
		closedAt, _ := patient.closed()
		wantWithin(t, "clients are closed", frozenAt, closedAt, syncLimit+slack)
	}
	connect(t, healthy[1]).do(create("/meanwhile", ""))

	disk.thaw()
	owner.awaitClosed()
	owner.wantCutOffBefore(*rival.wonAt.Load())
	awaitReady(t, victim)
	connect(t, victim).do(set("/meanwhile", "thawed"))
	wantIdentical(t, c.Servers...)
}

func wantWithin(t *testing.T, event string, from, at time.Time, limit time.Duration) {
	t.Helper()
	switch took := at.Sub(from).Round(time.Millisecond); {
	case at.IsZero():
		t.Errorf("%s: never, want it within %v", event, limit)
	case took > limit:
		t.Errorf("%s: after %v, want it within %v", event, took, limit)
	default:
		t.Logf("%s: after %v", event, took)
	}
}

// contender keeps trying for a lock. Each attempt is a transaction, so
// every member has something to write.
type contender struct{ wonAt atomic.Pointer[time.Time] }

func contend(t *testing.T, lock string, servers ...*testbed.Server) *contender {
	c, attempts, r := &contender{}, newCrowd(t), newRoamer(t, addrsOf(servers), 0)
	check(t, r.reconnect())
	attempts.repeat(r, func() error {
		time.Sleep(20 * time.Millisecond)
		results, err := r.pipeline(ephemeral(lock), exists(lock))
		if errors.Is(err, errLost) {
			return r.reconnect()
		}
		if err == nil && results[1].Stat.EphemeralOwner == r.hello.Session {
			c.wonAt.CompareAndSwap(nil, new(time.Now()))
		}
		return err
	})
	return c
}

// vigil asks a member for its status, as a monitor would.
type vigil struct {
	t         *testing.T
	server    *testbed.Server
	unreadyAt time.Time
	// silenced means that the whole process stood still, as it does when a
	// collection waits for a page fault. That is safe, since it answers nobody.
	silenced bool
	hangs    bool
}

func (v *vigil) look() {
	if v.silenced || v.hangs || v.ask() == nil {
		return
	}
	// The second attempt tells a hang from a pause that has just ended.
	if _, err := v.server.Word("ruok"); err != nil {
		v.silenced = true
	} else if err := v.ask(); err != nil {
		v.hangs = true
		v.t.Errorf("%v answers ruok, but its status hangs: %v", v.server, err)
	}
}

func (v *vigil) ask() error {
	_, srvrErr := v.server.Word("srvr")
	response, err := (&http.Client{Timeout: 5 * time.Second}).Get(fmt.Sprintf("http://%s/readyz", adminAddr(v.server)))
	if err != nil {
		return errors.Join(srvrErr, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusServiceUnavailable {
		v.unreadyAt = time.Time{}
	} else if v.unreadyAt.IsZero() {
		v.unreadyAt = time.Now()
	}
	return srvrErr
}
