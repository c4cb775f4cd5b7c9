package prepare

import "github.com/zabra/zabra/wire"

// queue holds what transactions in flight have left, in zxid order.
type queue[T any] struct {
	entries []entry[T]
	head    int
}

type entry[T any] struct {
	zxid  wire.Zxid
	value T
}

// keptRoom is the number of items that a buffer stays ready for when idle. It
// covers a busy pipeline, but not the largest multi or session close.
const keptRoom = 1 << 14

func (q *queue[T]) live() []entry[T] { return q.entries[q.head:] }

func (q *queue[T]) push(zxid wire.Zxid, value T) {
	if len(q.entries) == cap(q.entries) && q.head > len(q.entries)/2 {
		kept := copy(q.entries, q.live())
		clear(q.entries[kept:])
		q.entries, q.head = q.entries[:kept], 0
	}
	q.entries = append(q.entries, entry[T]{zxid, value})
}

// popThrough takes the oldest value, unless it is newer than zxid.
func (q *queue[T]) popThrough(zxid wire.Zxid) (value T, ok bool) {
	if q.head == len(q.entries) || q.entries[q.head].zxid > zxid {
		return value, false
	}
	value, q.entries[q.head] = q.entries[q.head].value, entry[T]{}
	if q.head++; q.head == len(q.entries) {
		q.entries, q.head = q.entries[:0], 0
		if cap(q.entries) > keptRoom {
			q.entries = nil
		}
	}
	return value, true
}

// popNewest takes the newest value, if it is of zxid.
func (q *queue[T]) popNewest(zxid wire.Zxid) (value T, ok bool) {
	last := len(q.entries) - 1
	if last < q.head || q.entries[last].zxid != zxid {
		return value, false
	}
	value, q.entries[last] = q.entries[last].value, entry[T]{}
	q.entries = q.entries[:last]
	return value, true
}
