package member

import (
	"errors"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/zabra/zabra/wire"
)

// Change is a reconfig request.
type Change struct {
	Joining string // comma-separated server lines; a known id is replaced
	Leaving string // comma-separated ids, removed before the joiners are added

	Bulk       bool   // NewMembers was not null, and the two above are ignored
	NewMembers string // comma-separated lines of a whole membership

	FromVersion wire.Zxid // wire.AnyVersion, or the version that must be current
}

// DecodeChange reads the body of a reconfig request.
func DecodeChange(body []byte) (Change, error) {
	d := wire.NewDecoder(body)
	change := Change{Joining: d.Text(), Leaving: d.Text()}
	members, null := d.BorrowText()
	change.NewMembers, change.Bulk = strings.Clone(members), !null
	change.FromVersion = wire.Zxid(d.Int64())
	return change, d.Err()
}

// Reconfigure checks a change as ZooKeeper does, from its version to the number
// of voters left, and returns the membership that it asks for. That still has
// c's Version: the caller sets it to the change's zxid. minVoters is 2, or 1
// with standaloneEnabled=false.
func (c Config) Reconfigure(change Change, minVoters int) (Config, wire.Code) {
	if change.FromVersion != wire.AnyVersion && change.FromVersion != c.Version {
		return Config{}, wire.ErrBadVersion
	}
	next, err := c.apply(change)
	switch {
	case errors.Is(err, errNotNumber):
		return Config{}, wire.ErrMarshalling
	case err != nil, len(next.Voters()) < max(minVoters, 1):
		return Config{}, wire.ErrBadArguments
	}
	next.Version = c.Version
	return next, wire.OK
}

func (c Config) apply(change Change) (Config, error) {
	if change.Bulk {
		return ParseText(strings.ReplaceAll(change.NewMembers, ",", "\n"))
	}
	if c.Grouped {
		return Config{}, wire.ErrBadArguments
	}
	roster := map[wire.ServerID]Member{}
	for _, m := range c.Members {
		roster[m.ID] = m
	}
	for _, text := range splitList(change.Leaving) {
		id, err := ParseID(text)
		if err != nil {
			return Config{}, err
		}
		delete(roster, id)
	}
	var joiners []wire.ServerID
	for _, line := range splitList(change.Joining) {
		m, err := parseJoiner(line)
		if err != nil {
			return Config{}, err
		}
		roster[m.ID], joiners = m, append(joiners, m.ID)
	}
	if sharesAddress(roster, joiners) {
		return Config{}, wire.ErrBadArguments
	}
	var next Config
	for _, id := range slices.Sorted(maps.Keys(roster)) {
		next.Members = append(next.Members, roster[id])
	}
	return next, next.validate()
}

func splitList(list string) []string {
	return slices.DeleteFunc(strings.Split(list, ","), func(item string) bool { return strings.TrimSpace(item) == "" })
}

func parseJoiner(line string) (Member, error) {
	key, value, found := strings.Cut(line, "=")
	if !found {
		return Member{}, wire.ErrBadArguments
	}
	// ZooKeeper takes whatever follows the last dot, so "4=host:..." works too.
	id, err := ParseID(key[strings.LastIndexByte(key, '.')+1:])
	if err != nil {
		return Member{}, err
	}
	m, err := parseServer(id, value)
	if err == nil && m.ClientPort == 0 {
		err = wire.ErrBadArguments
	}
	return m, err
}

type endpoint struct {
	host string
	port int
}

// sharesAddress reports whether a joiner has an address of another member.
func sharesAddress(roster map[wire.ServerID]Member, joiners []wire.ServerID) bool {
	users := map[endpoint]int{}
	for _, m := range roster {
		for e := range m.endpoints() {
			users[e]++
		}
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(joiners))) {
		for e := range roster[id].endpoints() {
			if users[e] > 1 {
				return true
			}
		}
	}
	return false
}

// endpoints returns the addresses of m that no other member may have.
func (m Member) endpoints() map[endpoint]bool {
	all := map[endpoint]bool{{strings.ToLower(m.ClientHost), m.ClientPort}: true}
	for _, p := range m.Peers {
		host := strings.ToLower(p.Host)
		all[endpoint{host, p.QuorumPort}], all[endpoint{host, p.ElectionPort}] = true, true
	}
	maps.DeleteFunc(all, func(e endpoint, _ bool) bool { return isLocal(e.host) })
	return all
}

// isLocal reports whether host means another machine to each member.
func isLocal(host string) bool {
	addr, err := netip.ParseAddr(host)
	return IsWildcard(host) || strings.EqualFold(host, "localhost") || err == nil && addr.IsLoopback()
}
