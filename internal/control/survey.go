package control

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zabra/zabra/wire"
)

const (
	// MaxDepth is the most levels by which subtrees are told apart.
	MaxDepth = 6
	// MaxRows is how many rows of each table a member reports.
	MaxRows = 100

	// A survey counts its first exactSamples events, and then a share that falls as it
	// goes on: about 23,000 of a million.
	exactSamples = 256
	// tableRows is how many rows a table keeps when it has grown to twice that.
	tableRows = 1024
	// bytesPerRequest is how many bytes weigh as much as one request.
	bytesPerRequest = 1024
)

// Load is an amount of traffic, or in a report its rate for each second.
// Reads and Writes count each operation of a multi or multiRead.
type Load struct {
	Requests float64 `json:"requests"`
	Reads    float64 `json:"reads"`
	Writes   float64 `json:"writes"`
	BytesIn  float64 `json:"bytesIn"`
	BytesOut float64 `json:"bytesOut"`
}

// Add adds a multiple of another load.
func (l *Load) Add(other Load, times float64) {
	l.Requests += other.Requests * times
	l.Reads += other.Reads * times
	l.Writes += other.Writes * times
	l.BytesIn += other.BytesIn * times
	l.BytesOut += other.BytesOut * times
}

func (l *Load) weight() float64 {
	return max(l.Requests, l.Reads+l.Writes) + (l.BytesIn+l.BytesOut)/bytesPerRequest
}

// Row is the load of one session, address, identity, operation or subtree.
type Row struct {
	Name string `json:"name"`
	// Address and Member are a session's.
	Address string         `json:"address,omitempty"`
	Member  *wire.ServerID `json:"member,omitempty"`
	// Hidden marks the load on nodes below this subtree that the caller may not see.
	Hidden bool `json:"hidden,omitempty"`
	Load
}

// Heaviest sorts rows by load, and returns the first n.
func Heaviest(rows []Row, n int) []Row {
	slices.SortFunc(rows, func(a, b Row) int {
		return cmp.Or(cmp.Compare(b.weight(), a.weight()), strings.Compare(a.Name, b.Name))
	})
	return rows[:min(n, len(rows))]
}

// table keeps the heavy rows of any number, in bounded memory.
type table map[string]*Row

func (t table) row(name string) *Row {
	row := t[name]
	if row == nil {
		if len(t) == 2*tableRows {
			for _, light := range Heaviest(t.rates(1), len(t))[tableRows:] {
				delete(t, light.Name)
			}
		}
		row = &Row{Name: strings.Clone(name)}
		t[row.Name] = row
	}
	return row
}

func (t table) rates(seconds float64) []Row {
	rows := make([]Row, 0, len(t))
	for row := range maps.Values(t) {
		rated := Row{Name: row.Name, Address: row.Address}
		rated.Add(row.Load, 1/seconds)
		rows = append(rows, rated)
	}
	return rows
}

// Survey samples one member's traffic for a moment. It is safe for concurrent use.
type Survey struct {
	began   time.Time
	samples atomic.Int64

	mu                                          sync.Mutex // guards the rest
	seconds                                     float64    // set by End
	total                                       Load
	sessions, addresses, identities, operations table
	subtrees                                    [MaxDepth]table
}

// NewSurvey begins one.
func NewSurvey() *Survey {
	s := &Survey{began: time.Now(), sessions: table{}, addresses: table{}, identities: table{}, operations: table{}}
	for i := range s.subtrees {
		s.subtrees[i] = table{}
	}
	return s
}

// Pick says how many events of this size the one in hand is to stand for, or 0 to
// pass it over. Large ones are picked more often, since they count for more.
func (s *Survey) Pick(bytes int) (times float64) {
	oneIn := 1 + s.samples.Load()/exactSamples/int64(1+bytes/bytesPerRequest)
	if rand.Int64N(oneIn) != 0 {
		return 0
	}
	s.samples.Add(1)
	return float64(oneIn)
}

// CountClient counts what a client has sent, or has been sent.
func (s *Survey) CountClient(c Client, load Load, times float64) {
	session, address, identities := c.Session.String(), "", IdentityNames(c.Identities)
	if c.Addr.IsValid() {
		address = c.Addr.String()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.total.Add(load, times)
	row := s.sessions.row(session)
	row.Address = address
	row.Add(load, times)
	if address != "" {
		s.addresses.row(address).Add(load, times)
	}
	for _, name := range identities {
		s.identities.row(name).Add(load, times)
	}
}

// CountOperation counts a request by its kind.
func (s *Survey) CountOperation(op wire.Op, load Load, times float64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.operations.row(op.String()).Add(load, times)
}

// CountPath counts one operation under its subtree of each depth. The path is borrowed.
func (s *Survey) CountPath(path string, load Load, times float64) {
	if !strings.HasPrefix(path, "/") {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	subtree, end := "/", 0
	for _, atDepth := range s.subtrees {
		if end < len(path) {
			name, _, _ := strings.Cut(path[end+1:], "/")
			if end += 1 + len(name); end <= longestTarget && wire.ValidPath(path[:end]) {
				subtree = path[:end]
			}
		}
		atDepth.row(subtree).Add(load, times)
	}
}

// End fixes the time that the survey has covered.
func (s *Survey) End() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seconds = max(time.Since(s.began), time.Millisecond).Seconds()
}

// Traffic gives the rates of a survey that has ended, with subtrees of a depth from 1 to MaxDepth.
func (s *Survey) Traffic(depth int) Traffic {
	s.mu.Lock()
	defer s.mu.Unlock()
	top := func(t table) []Row { return Heaviest(t.rates(s.seconds), MaxRows) }
	t := Traffic{
		Sessions: top(s.sessions), Addresses: top(s.addresses), Identities: top(s.identities),
		Operations: top(s.operations), Subtrees: top(s.subtrees[depth-1]),
	}
	t.Total.Add(s.total, 1/s.seconds)
	return t
}
