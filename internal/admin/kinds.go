package admin

import (
	"encoding/json"
	"net/http"

	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// nodeKinds says which of some nodes are containers or have a TTL, which the client port
// does not show. The caller names its session, so that it cannot ask the wrong ensemble.
func (m *Monitor) nodeKinds(c *call) (fields, error) {
	const longest = 16 << 20
	v, err := m.identify(c.r)
	if err != nil {
		return nil, err
	}
	var question struct {
		Session wire.SessionID
		Zxid    wire.Zxid
		Paths   []string
	}
	if err := json.NewDecoder(http.MaxBytesReader(c.w, c.r.Body, longest)).Decode(&question); err != nil {
		return nil, failure(http.StatusBadRequest, `the body must be like {"session": 1, "paths": ["/locks"]}, and at most 16 MiB: %w`, err)
	}
	if _, open := v.tree.Session(question.Session); !open || v.tree.Applied() < question.Zxid {
		return nil, failure(http.StatusConflict, "this member lags, or is not of the ensemble that your session is with")
	}
	containers, ttls, closed := []string{}, map[string]int64{}, []string{}
	for _, path := range question.Paths {
		if !wire.ValidPath(path) {
			return nil, failure(http.StatusBadRequest, "%.200q is not a path", path)
		}
		view := v.tree.View(path)
		switch {
		case !view.Exists():
		case !v.may(wire.PermRead, view):
			closed = append(closed, path)
		case view.Node().Kind == tree.Container:
			containers = append(containers, path)
		case view.Node().Kind == tree.Expiring:
			ttls[path] = view.Node().TTL.Milliseconds()
		}
		view.Release()
	}
	return fields{{"containers", containers}, {"ttls", ttls}, {"closed", closed}}, nil
}
