package admin

import "context"

// largeSubtree is where counting a subtree in one piece takes about a millisecond.
const largeSubtree = 20_000

// CountAhead has every member count a subtree that is about to get a quota, if it
// is large. One that does not answer in time counts it when the quota is applied.
func (m *Monitor) CountAhead(subject string) {
	if m.server.Hub.Tree().CountAhead(subject) >= largeSubtree {
		m.askAll(context.Background(), &view{Status: m.server.Replica().Status()}, question{CountAhead: subject})
	}
}

func (m *Monitor) countHere(subject string) {
	m.server.Logger.Debug("counted a subtree for its quota", "path", subject, "nodes", m.server.Hub.Tree().CountAhead(subject))
}
