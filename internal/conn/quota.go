package conn

import "github.com/zabra/zabra/internal/prepare"

// awaitQuotaCounts reports whether a write must wait while the subtrees on which
// it sets quotas are counted. Applying it would otherwise count them, in one piece.
func (c *Conn) awaitQuotaCounts(r *request) bool {
	count := c.hub.options.CountAhead
	if count == nil || c.countedAhead {
		return false
	}
	subjects := prepare.NewQuotas(r.op, r.body)
	if len(subjects) == 0 {
		return false
	}
	c.countedAhead = true
	c.holdInput()
	c.inBackground(func() next {
		for _, subject := range subjects {
			count(subject)
		}
		return goOn
	})
	return true
}
