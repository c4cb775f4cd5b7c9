package member

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/zabra/zabra/wire"
)

// maxWeight keeps every sum of weights far from overflow.
const maxWeight = 1<<31 - 1

var errNotNumber = errors.New("is not a whole number from 0 up")

// IsKey reports whether key names a server, group or weight line.
func IsKey(key string) bool {
	kind, _, dotted := strings.Cut(key, ".")
	return dotted && (kind == "server" || kind == "group" || kind == "weight")
}

// ParseID reads a server id, as in a myid file.
func ParseID(text string) (wire.ServerID, error) {
	id, err := parseNumber(text)
	return wire.ServerID(id), err
}

func parseNumber(text string) (int64, error) {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil || n < 0 {
		return 0, fmt.Errorf("%.40q %w", text, errNotNumber)
	}
	return n, nil
}

// Parse makes a Config of version 0 from server, group and weight lines, given
// by key. It refuses a membership in which quorums are undefined or might not
// overlap, and names the line at fault. No lines give the zero Config.
func Parse(lines map[string]string) (Config, error) {
	b := builder{members: map[wire.ServerID]*Member{}, groupKey: map[wire.ServerID]string{}, seen: map[string]string{}}
	// Servers go first, since the other lines refer to them.
	keys := slices.Sorted(maps.Keys(lines))
	for _, servers := range []bool{true, false} {
		for _, key := range keys {
			if strings.HasPrefix(key, "server.") != servers {
				continue
			}
			if err := b.add(key, lines[key]); err != nil {
				return Config{}, fmt.Errorf("%q: %w", key, err)
			}
		}
	}
	return b.finish()
}

type builder struct {
	members  map[wire.ServerID]*Member
	groupKey map[wire.ServerID]string // the line that lists each voter
	seen     map[string]string        // keys by their plain spelling: server.01 is server.1
	grouped  bool
}

func (b *builder) add(key, value string) error {
	if !IsKey(key) {
		return errors.New("only server, group and weight lines belong in a membership")
	}
	kind, suffix, _ := strings.Cut(key, ".")
	n, err := parseNumber(suffix)
	if err != nil {
		return err
	}
	plain := fmt.Sprint(kind, n)
	if other, repeated := b.seen[plain]; repeated {
		return fmt.Errorf("it has the same number as %q", other)
	}
	b.seen[plain] = key
	switch id := wire.ServerID(n); kind {
	case "server":
		m, err := parseServer(id, value)
		b.members[id] = &m
		return err
	case "group":
		return b.addGroup(key, n, value)
	default:
		return b.addWeight(id, value)
	}
}

func (b *builder) addGroup(key string, group int64, value string) error {
	b.grouped = true
	for text := range strings.SplitSeq(value, ":") {
		id, err := ParseID(text)
		if err != nil {
			return err
		}
		m := b.members[id]
		switch {
		case m == nil:
			return fmt.Errorf("there is no server.%d", id)
		case m.Observer:
			return fmt.Errorf("server.%d is an observer, and groups hold only voters", id)
		case b.groupKey[id] != "":
			return fmt.Errorf("server.%d is already in %q", id, b.groupKey[id])
		}
		m.Group, b.groupKey[id] = group, key
	}
	return nil
}

func (b *builder) addWeight(id wire.ServerID, value string) error {
	b.grouped = true
	weight, err := parseNumber(value)
	m := b.members[id]
	switch {
	case err != nil:
		return err
	case weight > maxWeight:
		return fmt.Errorf("a weight is at most %d", maxWeight)
	case m == nil:
		return fmt.Errorf("there is no server.%d", id)
	case !m.Observer:
		m.Weight = weight
	}
	return nil
}

func (b *builder) finish() (Config, error) {
	c := Config{Grouped: b.grouped}
	for _, id := range slices.Sorted(maps.Keys(b.members)) {
		m := b.members[id]
		if b.grouped && !m.Observer && b.groupKey[id] == "" {
			return Config{}, fmt.Errorf("server.%d is in no group: with group or weight lines, every voter needs one", id)
		}
		c.Members = append(c.Members, *m)
	}
	if err := c.validate(); err != nil {
		return Config{}, err
	}
	return c, nil
}

func (c Config) validate() error {
	voters := c.Voters()
	switch {
	case len(c.Members) == 0:
		return nil
	case len(voters) == 0:
		return fmt.Errorf("server.%d is an observer, but no server line names a voter", c.Members[0].ID)
	case !slices.ContainsFunc(voters, func(m Member) bool { return m.Weight > 0 }):
		return errors.New("every weight is 0, so there can be no quorum")
	}
	// One process listed under two ids would be given two votes.
	owners := map[string]wire.ServerID{}
	for _, m := range c.Members {
		for _, p := range m.Peers {
			addr := strings.ToLower(p.QuorumAddr())
			if other, taken := owners[addr]; taken && other != m.ID && !isLocal(p.Host) {
				return fmt.Errorf("server.%d and server.%d both have the address %s", other, m.ID, addr)
			}
			owners[addr] = m.ID
		}
	}
	return nil
}

// ParseText reads what Text wrote.
func ParseText(text string) (Config, error) {
	lines := map[string]string{}
	for line := range strings.Lines(text) {
		if key, value, _ := strings.Cut(line, "="); strings.TrimSpace(line) != "" {
			lines[strings.TrimSpace(key)] = strings.TrimSpace(value)
		}
	}
	version, err := strconv.ParseUint(cmp.Or(lines["version"], "0"), 16, 64)
	if err != nil {
		return Config{}, fmt.Errorf("version: %.40q is not a hexadecimal number", lines["version"])
	}
	delete(lines, "version")
	c, err := Parse(lines)
	if len(c.Members) > 0 {
		c.Version = wire.Zxid(version)
	}
	return c, err
}

// Text returns the data of /zookeeper/config, which is empty without members.
func (c Config) Text() string {
	if len(c.Members) == 0 {
		return ""
	}
	return fmt.Sprintf("%s\nversion=%x", strings.Join(c.Lines(), "\n"), uint64(c.Version))
}

// Lines returns the server lines, and then any group and weight lines.
func (c Config) Lines() []string {
	var lines []string
	for _, m := range c.Members {
		lines = append(lines, m.String())
	}
	if !c.Grouped {
		return lines
	}
	groups := map[int64][]string{}
	var weights []string
	for _, m := range c.Voters() {
		groups[m.Group] = append(groups[m.Group], fmt.Sprint(m.ID))
		weights = append(weights, fmt.Sprintf("weight.%d=%d", m.ID, m.Weight))
	}
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		lines = append(lines, fmt.Sprintf("group.%d=%s", group, strings.Join(groups[group], ":")))
	}
	return append(lines, weights...)
}
