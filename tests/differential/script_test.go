package differential

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

const (
	// root exists when a script starts. It and its quotas are removed afterwards.
	root      = "/t"
	quotaRoot = "/zookeeper/quota"
	sessions  = 3
)

type script []turn

// turn is what one session sends in one write.
type turn struct {
	Session int
	// Reconnect first resumes the session on a new connection.
	Reconnect bool   `json:",omitempty"`
	Steps     []step `json:",omitempty"`
}

// step is one request, in a form that can be saved and read.
type step struct {
	Op   opcode
	Path string  `json:",omitempty"` // or an auth packet's scheme
	Data *string `json:",omitempty"` // or its credentials
	// ACL is "perms scheme id" for each entry, separated by ";".
	ACL string `json:",omitempty"`
	// N is the version, mode or watcher type. In setWatches, it is how many turns
	// the client has missed.
	N       int32            `json:",omitempty"`
	TTL     int64            `json:",omitempty"`
	Watch   bool             `json:",omitempty"`
	Parts   []step           `json:",omitempty"`
	Watches *testbed.Watches `json:",omitempty"`
	Fault   fault            `json:",omitempty"`
}

// fault is a way to spoil an encoded request.
type fault string

const (
	nullPath   fault = "null path"
	invalidUTF fault = "invalid UTF-8"
	truncated  fault = "truncated"
	padded     fault = "padded"
)

// opcode is saved by name.
type opcode wire.Op

func (o opcode) MarshalText() ([]byte, error) { return []byte(wire.Op(o).String()), nil }

func (o *opcode) UnmarshalText(name []byte) error {
	for op := wire.OpCloseSession; op <= unknownOp; op++ {
		if op.String() == string(name) {
			*o = opcode(op)
			return nil
		}
	}
	return fmt.Errorf("no opcode is called %q", name)
}

const unknownOp wire.Op = 200

func (s step) op() wire.Op { return wire.Op(s.Op) }

func (s step) String() string { return toJSON(s) }

func toJSON(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

func (s step) writes() bool {
	return slices.Contains([]wire.Op{
		wire.OpCreate, wire.OpCreate2, wire.OpCreateContainer, wire.OpCreateTTL,
		wire.OpDelete, wire.OpSetData, wire.OpSetACL, wire.OpMulti, wire.OpCloseSession,
	}, s.op())
}

// request encodes the step. History holds the last zxid of each turn so far.
func (s step) request(history []wire.Zxid) testbed.Request {
	if s.Fault == invalidUTF {
		s.Path += "\xff"
	}
	r := s.wellFormed(history)
	switch s.Fault {
	case nullPath:
		r.Body = append(wire.AppendBuffer(nil, nil), r.Body[4+len(s.Path):]...)
	case truncated:
		r.Body = r.Body[:len(r.Body)-1]
	case padded:
		r.Body = append(r.Body, "more"...)
	}
	return r
}

func (s step) wellFormed(history []wire.Zxid) testbed.Request {
	var data []byte
	if s.Data != nil {
		data = append([]byte{}, *s.Data...)
	}
	var parts []testbed.Request
	for _, part := range s.Parts {
		parts = append(parts, part.request(history))
	}
	switch op := s.op(); op {
	case wire.OpCreate, wire.OpCreate2, wire.OpCreateContainer:
		return testbed.CreateWith(op, s.Path, data, parseACL(s.ACL), wire.CreateMode(s.N))
	case wire.OpCreateTTL:
		return testbed.CreateTTL(s.Path, data, parseACL(s.ACL), wire.CreateMode(s.N), s.TTL)
	case wire.OpSetData:
		return testbed.SetData(s.Path, data, s.N)
	case wire.OpSetACL:
		return testbed.SetACL(s.Path, parseACL(s.ACL), s.N)
	case wire.OpDelete, wire.OpCheck, wire.OpAddWatch, wire.OpCheckWatches, wire.OpRemoveWatches:
		return testbed.WithInt(op, s.Path, s.N)
	case wire.OpExists, wire.OpGetData, wire.OpGetChildren, wire.OpGetChildren2:
		return testbed.Read(op, s.Path, s.Watch)
	case wire.OpGetACL, wire.OpSync, wire.OpGetEphemerals, wire.OpGetAllChildrenNumber:
		return testbed.OnPath(op, s.Path)
	case wire.OpMulti:
		return testbed.Multi(parts...)
	case wire.OpMultiRead:
		return testbed.MultiRead(parts...)
	case wire.OpSetWatches:
		return testbed.SetWatches(history[max(0, len(history)-1-int(s.N))], *s.Watches)
	case wire.OpAuth:
		return testbed.Auth(s.Path, string(data))
	case wire.OpSASL:
		return testbed.Request{Op: op, Body: wire.AppendBuffer(nil, data)}
	case wire.OpReconfig:
		return testbed.Reconfig("", "2", "", -1)
	default:
		return testbed.Request{Op: op}
	}
}

func parseACL(text string) (acl []wire.ACL) {
	for entry := range strings.SplitSeq(text, ";") {
		var a wire.ACL
		if n, _ := fmt.Sscan(entry, &a.Perms, &a.Scheme, &a.ID); n >= 2 { // The id may be empty.
			acl = append(acl, a)
		}
	}
	return acl
}

func (s script) operations() (n int) {
	for _, t := range s {
		n += len(t.Steps)
	}
	return n
}

// formatCase writes a script, a turn a line, then a blank line and its transcript.
func formatCase(s script, transcript []string) string {
	var text strings.Builder
	for _, t := range s {
		text.WriteString(toJSON(t) + "\n")
	}
	return text.String() + "\n" + strings.Join(transcript, "\n") + "\n"
}

func parseCase(text string) (s script, transcript []string, err error) {
	turns, lines, _ := strings.Cut(strings.TrimSpace(text), "\n\n")
	for line := range strings.Lines(turns) {
		var t turn
		if err := json.Unmarshal([]byte(line), &t); err != nil {
			return nil, nil, err
		}
		s = append(s, t)
	}
	return s, strings.Split(lines, "\n"), nil
}
