package txnlog

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"

	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/wire"
)

var seeds = flag.Uint64("seeds", 4, "workloads to interrupt at every call")

// model is what a log may hold after a crash: a prefix of appended, with at
// least safe batches, and none that a finished truncation removed.
type model struct {
	random   *rand.Rand
	options  Options
	appended []Batch
	safe     int // survive a power cut
	acked    int // survive the death of the process
	purged   wire.Zxid
	epoch    wire.Epoch
}

func (m *model) work(l *Log, steps int) (err error) {
	m.epoch++
	for ; steps > 0 && err == nil; steps-- {
		err = m.step(l)
	}
	return err
}

func (m *model) step(l *Log) error {
	var some wire.Zxid
	keep := m.random.IntN(len(m.appended) + 1)
	if keep > 0 {
		some = m.appended[keep-1].Last
	}
	switch n := m.random.IntN(20); {
	case n < 9:
		b := batchAfter(l.Last(), m.epoch, 1+m.random.IntN(3), m.random.IntN([]int{40, 200, 700}[n%3]))
		m.appended = append(m.appended, b)
		return l.Append(b, 0)
	case n < 14:
		if _, err := l.Sync(); err != nil {
			return err
		}
		if m.acked = len(m.appended); !m.options.NoSync {
			m.safe = m.acked
		}
	case n < 16:
		return l.Mark(some)
	case n < 17:
		return l.Maintain()
	case n < 18:
		m.purged = max(m.purged, min(some, l.Committed()))
		return l.Purge(m.purged)
	case some >= max(l.Committed(), l.Base()):
		m.safe, m.acked = min(m.safe, keep), min(m.acked, keep)
		m.epoch++
		if err := l.TruncateAfter(some); err != nil {
			return err
		}
		m.appended, m.safe, m.acked = m.appended[:keep], keep, keep
	}
	return nil
}

func (m *model) recover(least int) (*Log, error) {
	l, got, err := reopen(m.options)
	if err != nil {
		return nil, err
	}
	from := slices.IndexFunc(append(m.appended, Batch{Last: 1 << 62}), func(b Batch) bool { return b.Last > l.Base() })
	end := from + len(got)
	if l.Base() > m.purged || end < least || end > len(m.appended) || !same(got, m.appended[from:end]) {
		return nil, fmt.Errorf("recovered batches %d to %d of %d, and %d were acknowledged", from, end, len(m.appended), least)
	}
	m.appended, m.safe, m.acked = m.appended[:end], end, end
	return l, nil
}

// interrupt stops a workload at one call, then interrupts the recovery, and then
// checks that what was recovered is durable and can be built upon.
func interrupt(fault string, noSync bool, seed uint64, call int) (reached bool, err error) {
	disk := vfs.NewMem(seed<<32 | uint64(call))
	m := &model{random: rand.New(rand.NewPCG(seed, 1)), options: tiny(disk)}
	m.options.NoSync = noSync
	l := must(Create(m.options, 0))
	if fault == "error" {
		disk.FailAfter(call, syscall.EIO)
	} else {
		disk.HaltAfter(call)
	}
	start := disk.Calls()
	if err := m.work(l, 50); err == nil {
		_ = l.Close()
	} else if disk.Calls()-start <= call {
		return false, err
	}
	reached = disk.Calls()-start > call

	stop, least := disk.Kill, m.acked
	if fault == "power cut" {
		stop = disk.Crash
	}
	if fault != "kill" {
		least = m.safe
	}
	stop()
	disk.HaltAfter(call * 7 % 40)
	_, _ = Open(m.options)
	stop()
	for range 2 {
		if l, err = m.recover(least); err != nil {
			return false, err
		}
		if err := m.work(l, call%8); err != nil {
			return false, err
		}
		disk.Crash()
		least = m.safe
	}
	return reached, nil
}

func TestAFaultAtEveryCall(t *testing.T) {
	if testing.Short() {
		t.Skip("an exhaustive test")
	}
	for _, fault := range []string{"power cut", "kill", "error"} {
		for _, noSync := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s,NoSync=%v", fault, noSync), func(t *testing.T) {
				for seed := range *seeds {
					for call, reached := 0, true; reached; call++ {
						var err error
						if reached, err = interrupt(fault, noSync, seed, call); err != nil {
							t.Fatalf("seed %d, call %d: %v", seed, call, err)
						}
					}
				}
			})
		}
	}
}
