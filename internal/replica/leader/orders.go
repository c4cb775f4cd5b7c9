package leader

import (
	"slices"

	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/wire"
)

// Order is a transaction that an operator asks for. Once it is prepared, it has a zxid or an error.
type Order struct {
	// Prepare sees the tree as all earlier transactions leave it. With an error, it takes no zxid.
	Prepare func(p *prepare.Preparer, batch []byte, zxid wire.Zxid, now int64) (extended []byte, err error)
	Zxid    wire.Zxid
	Err     error
}

// TakeOrder queues one.
func (l *Leader) TakeOrder(order *Order) { l.orders = append(l.orders, order) }

func (l *Leader) prepareOrder(p *proposal) {
	if !p.open() || len(l.orders) == 0 || l.rations.Slowed() {
		return
	}
	l.preparer.SetShortage(l.Shortage())
	order := l.orders[0]
	l.orders = slices.Delete(l.orders, 0, 1)
	payload, err := order.Prepare(l.preparer, p.payload, p.next, p.now)
	if order.Err = err; p.add(payload, err == nil) {
		order.Zxid = p.next - 1
	}
}
