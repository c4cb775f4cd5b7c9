package admin

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"

	"github.com/zabra/zabra/internal/auth/audit"
	"github.com/zabra/zabra/internal/keeper"
	"github.com/zabra/zabra/internal/replica"
)

// This file has what ClickHouse Keeper's tools ask for. They match its answers to the letter.

const keeperReadyPath = "/ready"

// keeperWord knows no word until the extensions are in effect, so that a whitelist
// of "*" never gains those that change things by an upgrade alone.
func (m *Monitor) keeperWord(word string, caller netip.Addr) func(io.Writer) {
	flags, on := m.server.Hub.Keeper()
	if !on {
		return nil
	}
	order := func(run func() (answer string, err error), failed string) func(io.Writer) {
		return func(w io.Writer) {
			answer, err := run()
			if m.recordWord(word, caller, err); err != nil {
				answer = failed
			}
			fmt.Fprint(w, answer)
		}
	}
	switch word {
	case "ftfl":
		return func(w io.Writer) { writeFlags(w, flags) }
	case "apiv":
		return func(w io.Writer) { fmt.Fprint(w, flags.APIVersion()) }
	case "lgif":
		return m.writeLogInfo
	case "rqld":
		return order(m.requestLeadership, "Failed to send leadership request to leader.")
	case "ydld":
		return order(m.yieldLeadership, "Failed to send yield leadership request to leader.")
	case "csnp":
		return order(m.requestSnapshot, "Failed to schedule snapshot creation task.")
	}
	return nil
}

func (m *Monitor) recordWord(word string, caller netip.Addr, err error) {
	if log := m.server.Audit; log != nil {
		log.Order(audit.Client{Addr: caller}, audit.Order{Operation: word}, err == nil)
	}
	if err == nil {
		m.server.Logger.Info("carried out an operator's order", "operation", word, "client", caller)
		return
	}
	m.refusals.Do(func() {
		m.server.Logger.Warn("cannot carry out an operator's order", "operation", word, "client", caller, "error", err)
	})
}

func writeFlags(w io.Writer, flags keeper.Flags) {
	for name, set := range flags.All() {
		value := 0
		if set {
			value = 1
		}
		fmt.Fprintf(w, "%s\t%d\n", name, value)
	}
}

// writeLogInfo gives a zxid for each of Raft's indexes, and an epoch for each term.
func (m *Monitor) writeLogInfo(w io.Writer) {
	member := m.server.Replica()
	first := member.Store().Log().Base() + 1
	s := member.Status()
	fields{
		{"first_log_idx", int64(first)}, {"first_log_term", int64(first.Epoch())},
		{"last_log_idx", int64(s.Appended)}, {"last_log_term", int64(s.Appended.Epoch())},
		{"last_committed_log_idx", int64(s.Applied)},
		{"leader_committed_log_idx", int64(s.Committed)}, {"target_committed_log_idx", int64(s.Committed)},
		{"last_snapshot_idx", int64(s.LastSnapshot.Zxid)},
	}.writeLines(w, "%s\t%s\n")
}

func (m *Monitor) requestLeadership() (answer string, err error) {
	member := m.server.Replica()
	if s := member.Status(); s.Role != replica.Standalone {
		err = member.RequestHandOver(s.ID)
	}
	return "Sent leadership request to leader.", err
}

// yieldLeadership names the voter that is least behind. Any member but the leader has nothing to give up.
func (m *Monitor) yieldLeadership() (answer string, err error) {
	member := m.server.Replica()
	if s := member.Status(); s.Leading {
		voters := slices.DeleteFunc(s.Learners, func(l replica.Learner) bool { return !l.Voter || !l.Synced })
		if len(voters) == 0 {
			return "", errors.New("no other voter is in step")
		}
		successor := slices.MinFunc(voters, func(a, b replica.Learner) int { return cmp.Compare(a.Lag, b.Lag) })
		err = member.RequestHandOver(successor.ID)
	}
	return "Sent yield leadership request to leader.", err
}

func (m *Monitor) requestSnapshot() (answer string, err error) {
	applied, err := m.server.Replica().RequestSnapshot()
	return fmt.Sprint(int64(applied)), err
}
