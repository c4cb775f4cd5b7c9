package wire

// MultiHeader precedes each part of a multi or multiRead, in both directions.
type MultiHeader struct {
	Op   Op
	Done bool
	Code Code
}

// AppendMultiHeader appends the header of one part. Requests give -1 as the code.
func AppendMultiHeader(b []byte, op Op, code Code) []byte {
	return AppendInt32(AppendBool(AppendInt32(b, op), false), code)
}

// AppendMultiError appends a whole result that holds only a code.
func AppendMultiError(b []byte, code Code) []byte {
	return AppendInt32(AppendMultiHeader(b, OpError, code), code)
}

// AppendMultiEnd appends the header that follows the last part.
func AppendMultiEnd(b []byte) []byte {
	return AppendInt32(AppendBool(AppendInt32(b, OpError), true), int32(-1))
}

// MultiHeader reads the next part's header. A failed read counts as Done, so loops end.
func (d *Decoder) MultiHeader() MultiHeader {
	h := MultiHeader{Op: Op(d.Int32()), Done: d.Bool(), Code: Code(d.Int32())}
	h.Done = h.Done || d.failed
	return h
}
