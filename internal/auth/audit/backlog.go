package audit

import "sync"

const (
	// backlogBytes is in bytes, since a client chooses how long its paths and names are.
	backlogBytes = 4 << 20
	// recordOverhead is about what a record takes besides those.
	recordOverhead = 256
)

// backlog holds the records that the writer has not yet taken.
type backlog struct {
	mu      sync.Mutex
	changed sync.Cond
	records []record
	bytes   int
	closed  bool
}

func newBacklog() *backlog {
	b := new(backlog)
	b.changed.L = &b.mu
	return b
}

func (b *backlog) full() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.bytes >= backlogBytes
}

func (b *backlog) add(r record) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.records = append(b.records, r)
	b.bytes += recordOverhead + len(r.user) + len(r.znode) + len(r.acl)
	b.changed.Broadcast()
}

// take waits for records and returns all of them, or nil once it is closed and empty.
func (b *backlog) take() []record {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.records == nil && !b.closed {
		b.changed.Wait()
	}
	taken := b.records
	b.records, b.bytes = nil, 0
	return taken
}

func (b *backlog) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	b.changed.Broadcast()
}
