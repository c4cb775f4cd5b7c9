package prepare

import (
	"bytes"
	"slices"
	"strings"

	"github.com/zabra/zabra/internal/opcode"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// step is one operation on one node, alone or in a multi. It borrows from the request.
type step struct {
	op        wire.Op
	mode      wire.CreateMode
	version   int32
	limit     uint32 // of a recursive remove
	nullPath  bool
	path      string
	data      []byte
	acl       []byte // still encoded
	stat      []byte // likewise
	ttlMillis int64
}

func isCreate(op wire.Op) bool { return opcode.Of(op).Is(opcode.Creates) }

func isMulti(op wire.Op) bool { return op == wire.OpMulti || op == OpKeeperMulti }

// decodeSteps appends the steps of a request. It appends none unless the code is OK.
func decodeSteps(steps []step, op wire.Op, body []byte) ([]step, wire.Code) {
	d, before := wire.NewDecoder(body), len(steps)
	switch row := opcode.Of(op); {
	case isMulti(op):
		for header := d.MultiHeader(); !header.Done; header = d.MultiHeader() {
			steps = append(steps, step{op: header.Op})
			if steps[len(steps)-1].decodeInMulti(&d); op == wire.OpMulti && opcode.Of(header.Op).Flag != 0 {
				d.Fail()
			}
		}
	case row.Route == opcode.Write && row.Has(opcode.Path):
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
	row := opcode.Of(s.op)
	s.path, s.nullPath = d.BorrowText()
	if row.Has(opcode.Data) {
		s.data = d.Buffer()
	}
	if row.Has(opcode.ACL) {
		s.acl = tree.BorrowACL(d)
	}
	if row.Has(opcode.Mode) {
		s.mode = wire.CreateMode(d.Int32())
	}
	if row.Has(opcode.TTL) {
		s.ttlMillis = d.Int64()
	}
	if row.Has(opcode.Version) {
		s.version = d.Int32()
	}
	if row.Has(opcode.Stat) {
		s.stat = d.Bytes(wire.StatSize)
	}
	if row.Has(opcode.Limit) {
		s.limit = uint32(d.Int32())
	}
}

// decodeInMulti is stricter than decode, and lets the flags choose a container, as ZooKeeper does.
func (s *step) decodeInMulti(d *wire.Decoder) {
	s.decode(d)
	switch {
	case !opcode.Of(s.op).Is(opcode.InMulti), !validMode(s.mode), s.mode.HasTTL() && s.op != wire.OpCreateTTL:
		d.Fail()
	case s.mode == wire.ModeContainer && (s.op == wire.OpCreate || s.op == wire.OpCreate2):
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
	if !isMulti(op) && !isCreate(op) || !bytes.Contains(body, []byte(tree.QuotaPath)) {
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
	eachStep(body, func(s step, bytes int) bool { return visit(s.op, s.path, bytes) })
}

func eachStep(body []byte, visit func(s step, bytes int) (more bool)) {
	d := wire.NewDecoder(body)
	for {
		before, header := len(d.Rest()), d.MultiHeader()
		if header.Done {
			return
		}
		s := step{op: header.Op}
		if s.decodeInMulti(&d); d.Err() != nil || !visit(s, before-len(d.Rest())) {
			return
		}
	}
}
