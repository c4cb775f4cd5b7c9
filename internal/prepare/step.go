package prepare

import (
	"bytes"
	"slices"
	"strings"

	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// step is one operation on one node, alone or in a multi. It borrows from the request.
type step struct {
	op        wire.Op
	mode      wire.CreateMode
	version   int32
	nullPath  bool
	path      string
	data      []byte
	acl       []byte // still encoded
	ttlMillis int64
}

func isCreate(op wire.Op) bool {
	return op == wire.OpCreate || op == wire.OpCreate2 || op == wire.OpCreateContainer || op == wire.OpCreateTTL
}

// decodeSteps appends the steps of a request. It appends none unless the code is OK.
func decodeSteps(steps []step, op wire.Op, body []byte) ([]step, wire.Code) {
	d, before := wire.NewDecoder(body), len(steps)
	switch {
	case op == wire.OpMulti:
		for header := d.MultiHeader(); !header.Done; header = d.MultiHeader() {
			steps = append(steps, step{op: header.Op})
			steps[len(steps)-1].decodeInMulti(&d)
		}
	case isCreate(op), op == wire.OpDelete, op == wire.OpSetData, op == wire.OpSetACL:
		steps = append(steps, step{op: op})
		steps[before].decode(&d)
	default:
		return steps, wire.ErrUnimplemented
	}
	if d.Err() != nil {
		return slices.Delete(steps, before, len(steps)), wire.ErrMarshalling
	}
	return steps, wire.OK
}

func (s *step) decode(d *wire.Decoder) {
	s.path, s.nullPath = d.BorrowText()
	switch s.op {
	case wire.OpCreate, wire.OpCreate2, wire.OpCreateContainer:
		s.data, s.acl, s.mode = d.Buffer(), tree.BorrowACL(d), wire.CreateMode(d.Int32())
	case wire.OpCreateTTL:
		s.data, s.acl, s.mode, s.ttlMillis = d.Buffer(), tree.BorrowACL(d), wire.CreateMode(d.Int32()), d.Int64()
	case wire.OpSetData:
		s.data, s.version = d.Buffer(), d.Int32()
	case wire.OpSetACL:
		s.acl, s.version = tree.BorrowACL(d), d.Int32()
	case wire.OpDelete, wire.OpCheck:
		s.version = d.Int32()
	default:
		d.Fail()
	}
}

// decodeInMulti is stricter than decode, and lets the flags choose a container, as ZooKeeper does.
func (s *step) decodeInMulti(d *wire.Decoder) {
	s.decode(d)
	switch {
	case s.op == wire.OpSetACL, !validMode(s.mode), s.mode.HasTTL() && s.op != wire.OpCreateTTL:
		d.Fail()
	case s.mode == wire.ModeContainer && s.op != wire.OpCreateTTL:
		s.op = wire.OpCreateContainer
	}
}

func validMode(mode wire.CreateMode) bool {
	return mode >= wire.ModePersistent && mode <= wire.ModeSequentialTTL
}

// effectiveMode lets the opcode, and not the flags, say whether a node is a container.
func (s *step) effectiveMode() wire.CreateMode {
	switch {
	case s.op == wire.OpCreateContainer:
		return wire.ModeContainer
	case s.mode == wire.ModeContainer:
		return wire.ModePersistent
	}
	return s.mode
}

// CreatesEphemeral reports whether a client's write asks for an ephemeral node.
func CreatesEphemeral(op wire.Op, body []byte) bool {
	steps, _ := decodeSteps(make([]step, 0, 1), op, body)
	return slices.ContainsFunc(steps, func(s step) bool { return s.effectiveMode().IsEphemeral() })
}

// NewQuotas returns copies of the first few paths on which a client's write would start a quota.
func NewQuotas(op wire.Op, body []byte) (subjects []string) {
	if op != wire.OpMulti && !isCreate(op) || !bytes.Contains(body, []byte(tree.QuotaPath)) {
		return nil
	}
	steps, _ := decodeSteps(nil, op, body)
	for i := range steps {
		if subject, ok := tree.QuotaSubject(steps[i].path); ok && isCreate(steps[i].op) && len(subjects) < tree.MaxCountedAhead {
			subjects = append(subjects, strings.Clone(subject))
		}
	}
	return subjects
}

// RequestPath returns a copy of the first path in a client's write, or "" if it has none.
func RequestPath(op wire.Op, body []byte) string {
	if steps, _ := decodeSteps(make([]step, 0, 1), op, body); len(steps) > 0 {
		return strings.Clone(steps[0].path)
	}
	return ""
}

// EachStep shows visit the steps of a multi, with their sizes, until one is malformed. Paths are borrowed.
func EachStep(body []byte, visit func(op wire.Op, path string, bytes int) (more bool)) {
	d := wire.NewDecoder(body)
	for {
		before, header := len(d.Rest()), d.MultiHeader()
		if header.Done {
			return
		}
		s := step{op: header.Op}
		if s.decodeInMulti(&d); d.Err() != nil || !visit(s.op, s.path, before-len(d.Rest())) {
			return
		}
	}
}
