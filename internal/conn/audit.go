package conn

import (
	"maps"
	"time"

	"github.com/zabra/zabra/internal/auth/audit"
	"github.com/zabra/zabra/tree"
)

// departedPatience is how long the writes of a closed connection may still be applied.
const departedPatience = 5 * time.Minute

// departed is a client that left with writes in flight. It is remembered so
// that hanging up does not keep a write out of the audit log.
type departed struct {
	client audit.Client
	at     time.Duration
}

func (c *Conn) auditClient() audit.Client {
	return audit.Client{Addr: c.addr, Identities: c.identities.Load().list}
}

func (h *Hub) rememberDeparted(c *Conn) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.departed[c.id] = departed{c.auditClient(), h.now()}
}

func (h *Hub) forgetDeparted() {
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.departed, func(_ tree.ConnID, d departed) bool { return h.now()-d.at > departedPatience })
}

// auditUnanswered records a transaction that no open connection here waits for.
func (h *Hub) auditUnanswered(txn *tree.Txn) {
	if txn.Conn == 0 {
		h.options.Audit.LeaderWrite(txn)
		return
	}
	h.mu.Lock()
	d, ours := h.departed[txn.Conn]
	h.mu.Unlock()
	if ours {
		h.options.Audit.Write(d.client, txn, "")
	}
}
