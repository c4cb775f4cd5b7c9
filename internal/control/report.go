package control

import "github.com/zabra/zabra/wire"

// This file is the JSON of the admin port. Session ids are text, since many readers would round them.

// Traffic is the heaviest rows of each table.
type Traffic struct {
	Total      Load  `json:"total"`
	Addresses  []Row `json:"addresses"`
	Sessions   []Row `json:"sessions"`
	Identities []Row `json:"identities"`
	Operations []Row `json:"operations"`
	Subtrees   []Row `json:"subtrees"`
}

// Missing is a member whose part a report lacks.
type Missing struct {
	Member wire.ServerID `json:"member"`
	Cause  string        `json:"cause"`
}

// Top is the traffic of an ensemble.
type Top struct {
	Members []MemberLoad `json:"members"`
	Missing []Missing    `json:"missing"`
	// Restricted is set for a caller who is no operator, and so sees no identities.
	Restricted bool `json:"restricted"`
	Traffic
}

// MemberLoad is one member's share of a Top.
type MemberLoad struct {
	Member wire.ServerID `json:"member"`
	Role   string        `json:"role"`
	Presence
	Load
}

// Presence is a member's clients.
type Presence struct {
	Sessions int  `json:"sessions"`
	Drained  bool `json:"drained"`
}

// Sessions is a page of those that were asked for, by id.
type Sessions struct {
	Sessions []Session `json:"sessions"`
	// More is set if there is another page.
	More       bool      `json:"more"`
	Missing    []Missing `json:"missing"`
	Restricted bool      `json:"restricted"`
}

// Session is one, with its connection.
type Session struct {
	ID            string       `json:"id"`
	TimeoutMillis int64        `json:"timeoutMs"`
	Ephemerals    Some[string] `json:"ephemerals"`
	// Connection is nil if no member that answered has one.
	Connection *Connection `json:"connection"`
}

// Connection is what only a session's own member knows.
type Connection struct {
	Member      wire.ServerID `json:"member"`
	Client      string        `json:"client"`
	Identities  []string      `json:"identities"`
	Established int64         `json:"established"` // milliseconds since 1970
	Received    int64         `json:"received"`
	Outstanding int           `json:"outstanding"`
	// Slowed is set while a limit holds its requests back.
	Slowed  bool        `json:"slowed"`
	Watches Some[Watch] `json:"watches"`
}

// MostCounted is where the count of a session's ephemerals stops.
const MostCounted = 10_000

// Some is a few of any number.
type Some[T any] struct {
	Count int `json:"count"`
	Some  []T `json:"some"`
}

// Watch is one of a connection's.
type Watch struct {
	Path string `json:"path"`
	Kind string `json:"kind"`
}

// RuleList is the rules in force.
type RuleList struct {
	Rules   []ListedRule `json:"rules"`
	Missing []Missing    `json:"missing"`
}

// ListedRule is a rule with its hits on the members that answered.
type ListedRule struct {
	Rule
	Hits int64 `json:"hits"`
	// Sessions is how many a drained member still has, if it answered and knows of the rule.
	Sessions *int `json:"sessions,omitempty"`
}
