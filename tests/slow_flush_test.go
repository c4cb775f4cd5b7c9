//go:build interop

package tests

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/rig/testbed"
)

const slowFlush = 3 * time.Second

// slowDown delays each flush of a running server's log, until the test ends.
func slowDown(t *testing.T, s *testbed.Server) {
	t.Helper()
	strace := exec.CommandContext(t.Context(), "strace", "-f", "-o", os.DevNull, "-p", strconv.Itoa(s.Pid()),
		"-e", "trace=msync", "-e", fmt.Sprint("inject=msync:delay_enter=", slowFlush))
	testbed.DieWithParent(strace)
	messages, err := strace.StderrPipe()
	check(t, errors.Join(err, strace.Start()))
	t.Cleanup(func() { _ = strace.Wait() }) // It is killed.
	if first, err := bufio.NewReader(messages).ReadString('\n'); !strings.Contains(first, "attached") {
		t.Fatalf("strace says %q (%v)", first, err)
	}
}

// startWriters keeps a write in flight on each connection, none of which may fail.
func startWriters(t *testing.T, clients ...session) *crowd {
	writers := newCrowd(t)
	for _, c := range clients {
		writers.repeat(&roamer{}, func() error {
			defer writers.done.Add(1)
			time.Sleep(10 * time.Millisecond) // Every system call of a traced server is slow.
			_, err := c.Do(set("/", ""))
			return err
		})
	}
	return writers
}

func TestInteropSlowFlushes(t *testing.T) {
	t.Parallel()
	together(t, map[string]func(*testing.T){
		"everywhere cause no election":    slowFlushesEverywhere,
		"on the leader cause a hand-over": slowFlushesOnTheLeader,
	})
}

func slowFlushesEverywhere(t *testing.T) {
	const rounds = 3
	c := start(t, testbed.Options{Voters: 3})
	awaitLevelRaised(t, c.Servers...)
	leader := leaderOf(t, c)
	clients := []session{connect(t, c.Servers[0]), connect(t, c.Servers[1]), connect(t, c.Servers[2])}
	before := clients[0].do(testbed.Sync()).Zxid.Epoch()
	for _, s := range append(c.Others(leader), leader) { // The leader is never the only slow one.
		slowDown(t, s)
	}

	began, writers := time.Now(), startWriters(t, clients...)
	writers.awaitProgress(rounds * len(clients))
	writers.stop()
	if took := time.Since(began); took < rounds*slowFlush {
		t.Errorf("%d rounds of writes took only %v", rounds, took)
	}
	for _, client := range clients {
		if after := client.LastZxid.Epoch(); after != before {
			t.Errorf("the epoch went from %d to %d", before, after)
		}
	}
}

func slowFlushesOnTheLeader(t *testing.T) {
	c := start(t, testbed.Options{Voters: 3})
	awaitLevelRaised(t, c.Servers...)
	slow := leaderOf(t, c)
	others := c.Others(slow)
	writers := startWriters(t, connect(t, others[0]), connect(t, others[1]))
	writers.awaitProgress(10)

	slowDown(t, slow)
	began := time.Now()
	awaitLog(t, others[0], fmt.Sprintf("leader %d handed over", slow.ID))
	t.Logf("the hand-over came after %v", time.Since(began))
	writers.awaitProgress(100)
	if leaderOf(t, c) == slow {
		t.Errorf("%v leads again", slow)
	}
}
