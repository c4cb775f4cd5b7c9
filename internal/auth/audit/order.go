package audit

import "github.com/zabra/zabra/internal/auth"

// Order is an operator's command that stops clients, or lets them go on.
type Order struct{ Operation, Target, Terms string }

// Order records one, on the member whose admin port took it.
func (l *Log) Order(operator Client, order Order, carriedOut bool) {
	r := record{user: auth.Names(operator.Identities), operation: order.Operation, target: order.Target, terms: order.Terms, result: "failure"}
	if operator.Addr.IsValid() {
		r.ip = operator.Addr.String()
	}
	if carriedOut {
		r.result = "success"
	}
	l.add(r)
}
