package tests

import (
	"bytes"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

const (
	ledgerDepth  = 16  // entries in flight
	ledgerWindow = 200 // entries kept
)

// ledger is a chain of numbered multis from one session. Entry n takes the nodes
// "head" and "tail" from version n-1 to n, and between the two adds a child and
// drops an old one. So a lost, repeated or reordered entry fails the next, and
// half an entry leaves the nodes at odds.
type ledger struct {
	root        string
	acked, sent int32
}

func (l *ledger) entryPath(n int32) string { return fmt.Sprintf("%s/entries/%d", l.root, n) }

func entryData(n int32) []byte { return bytes.Repeat(fmt.Append(nil, n, " "), int(n%97)) }

func (l *ledger) entry(n int32) testbed.Request {
	parts := []testbed.Request{
		testbed.SetData(l.root+"/head", nil, n-1),
		testbed.Create(l.entryPath(n), entryData(n), wire.ModePersistent),
	}
	if n > ledgerWindow {
		parts = append(parts, testbed.Delete(l.entryPath(n-ledgerWindow), 0))
	}
	return testbed.Multi(append(parts, testbed.SetData(l.root+"/tail", nil, n-1))...)
}

type pipeliner func(...testbed.Request) ([]testbed.Result, error)

func (l *ledger) extend(pipeline pipeliner) error {
	var requests []testbed.Request
	for range ledgerDepth {
		l.sent++
		requests = append(requests, l.entry(l.sent))
	}
	results, err := pipeline(requests...)
	for _, r := range results {
		if r.Err() != nil {
			return fmt.Errorf("%s: entry %d: %w", l.root, l.acked+1, r.Err())
		}
		l.acked++
	}
	return err
}

// audit checks the stored ledger against what was acknowledged, and goes on from its end.
func (l *ledger) audit(pipeline pipeliner) error {
	results, err := pipeline(testbed.Sync(), exists(l.root+"/head"), exists(l.root+"/tail"), exists(l.root+"/entries"))
	if err != nil {
		return err
	}
	head, tail, entries := results[1].Stat.Version, results[2].Stat.Version, results[3].Stat.NumChildren
	switch {
	case head < l.acked || head > l.sent:
		return fmt.Errorf("%s ends at entry %d, but %d were acknowledged and %d sent", l.root, head, l.acked, l.sent)
	case tail != head || entries != min(head, ledgerWindow):
		return fmt.Errorf("%s holds half a multi: head %d, tail %d, %d entries", l.root, head, tail, entries)
	}
	l.acked, l.sent = head, head
	var reads []testbed.Request
	for n := range entries {
		reads = append(reads, testbed.GetData(l.entryPath(head-n)))
	}
	results, err = pipeline(reads...)
	for i, r := range results {
		if n := head - int32(i); r.Err() != nil || !bytes.Equal(r.Data, entryData(n)) {
			return errors.Join(fmt.Errorf("%s holds %q", l.entryPath(n), r.Data), r.Err())
		}
	}
	return err
}

func newLedger(c session, root string) *ledger {
	c.t.Helper()
	c.do(create(root, ""), create(root+"/head", ""), create(root+"/tail", ""), create(root+"/entries", ""))
	return &ledger{root: root}
}

// writeLoad keeps ledgers growing, and audits each after every lost connection.
type writeLoad struct {
	*crowd
	ledgers []*ledger
}

// startWriteLoad spreads its sessions over the servers, of which the first must be serving.
func startWriteLoad(t *testing.T, servers ...*testbed.Server) *writeLoad {
	t.Helper()
	load, setUp := &writeLoad{crowd: newCrowd(t)}, connect(t, servers[0])
	for i := range 3 {
		load.add(newLedger(setUp, fmt.Sprint("/ledger", i)), newRoamer(t, addrsOf(servers), i))
	}
	load.awaitProgress(100)
	return load
}

func (w *writeLoad) add(l *ledger, r *roamer) {
	w.t.Helper()
	w.ledgers = append(w.ledgers, l)
	check(w.t, r.reconnect())
	w.repeat(r, func() error { return w.step(l, r) })
}

func (w *writeLoad) step(l *ledger, r *roamer) error {
	err := l.extend(r.pipeline)
	if err == nil {
		w.done.Add(ledgerDepth)
		time.Sleep(time.Millisecond) // Leaves the processors to tests that run beside this one.
	}
	for errors.Is(err, errLost) {
		if err = r.reconnect(); err == nil {
			err = l.audit(r.pipeline)
		}
	}
	return err
}

// finish stops the load, and checks that the servers are identical and lost nothing.
func (w *writeLoad) finish(servers ...*testbed.Server) {
	w.t.Helper()
	w.stopAndAudit(servers[0])
	wantIdentical(w.t, servers...)
}

func (w *writeLoad) stopAndAudit(s *testbed.Server) {
	w.t.Helper()
	w.awaitProgress(100)
	w.stop()
	c := connect(w.t, s)
	for _, l := range w.ledgers {
		check(w.t, l.audit(c.Pipeline))
	}
}
