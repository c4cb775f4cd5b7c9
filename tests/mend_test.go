package tests

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/rig/testbed"
)

// rottenEnsemble has a different damaged record on each member.
type rottenEnsemble struct {
	*testbed.Cluster
	t        *testing.T
	want     []string
	lastPath string
}

func newRottenEnsemble(t *testing.T) rottenEnsemble {
	t.Helper()
	e := rottenEnsemble{Cluster: startSettled(t, 3, nil), t: t}
	var victims []string
	for _, s := range e.Servers {
		paths := connect(t, s).writeNodes("/via "+s.String(), 20)
		victims, e.lastPath = append(victims, paths[10]), paths[19]
		wantIdentical(t, e.Servers...) // So no member has two victims in one record.
	}
	e.want = connect(t, e.Servers[0]).userNodes()
	stopCleanly(t, e.Servers...)
	for i, s := range e.Servers {
		damageRecord(t, s, victims[i])
	}
	return e
}

func (e rottenEnsemble) beginAll(arguments ...string) (all []transcript) {
	e.t.Helper()
	for _, s := range e.Servers {
		s.Options.Args = arguments
		all = append(all, begin(e.t, s))
		s.Options.Args = nil
	}
	return all
}

func (e rottenEnsemble) wantMendToRecoverAll() {
	e.t.Helper()
	killAll(e.Servers...)
	line := []string{"mend"}
	for _, s := range e.Servers {
		findInLog(e.t, s, e.lastPath)
		line = append(line, s.DataDir)
	}
	zabractl(e.t, line...)
	launch(e.t, e.Servers...)
	wantNodes(e.t, e.want, e.Servers...)
	connect(e.t, e.Servers[0]).do(create("/after", ""))
	wantIdentical(e.t, e.Servers...)
}

func TestMendRecoversFromDamageOnEveryMember(t *testing.T) {
	t.Parallel()
	e := newRottenEnsemble(t)
	for _, printed := range e.beginAll() {
		printed.await("not serving.*zabractl mend", e.Servers...)
	}
	e.wantMendToRecoverAll()
}

func TestForceVoteRefusesABlankResult(t *testing.T) {
	t.Parallel()
	e := newRottenEnsemble(t)
	for _, printed := range e.beginAll() {
		printed.await("not serving", e.Servers...)
	}
	killAll(e.Servers...)

	forced := e.beginAll(forceVote()...)
	await(t, func() error {
		wantIdle(t, e.Servers...)
		if !slices.ContainsFunc(forced, func(p transcript) bool { return p.has("forceVote is refused") }) {
			return errors.New("no member has refused forceVote")
		}
		return nil
	})
	wantIdleFor(t, time.Second, e.Servers...)
	e.wantMendToRecoverAll()
}
