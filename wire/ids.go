package wire

import (
	"log/slog"
	"strconv"
)

// Zxid orders transactions: an epoch in the upper 32 bits, a counter in the lower.
type Zxid int64

// Epoch numbers one leader's term.
type Epoch uint32

// NewZxid joins an epoch and a counter.
func NewZxid(epoch Epoch, counter uint32) Zxid { return Zxid(epoch)<<32 | Zxid(counter) }

// Epoch returns the term of the leader that issued z.
func (z Zxid) Epoch() Epoch { return Epoch(z >> 32) }

// Counter returns z's position within its epoch, from 1.
func (z Zxid) Counter() uint32 { return uint32(z) }

func (z Zxid) String() string { return hex(int64(z)) }

// LogValue keeps zxids hexadecimal in every log format.
func (z Zxid) LogValue() slog.Value { return slog.StringValue(z.String()) }

// ServerID names a member of an ensemble, as in its myid file.
type ServerID int64

// SessionID names a session. Its top byte is the id of the server that opened it.
type SessionID int64

func (s SessionID) String() string { return hex(int64(s)) }

// LogValue keeps session ids hexadecimal in every log format.
func (s SessionID) LogValue() slog.Value { return slog.StringValue(s.String()) }

// Xid pairs a reply with its request.
type Xid int32

// The xids with a fixed meaning.
const (
	XidEvent      Xid = -1
	XidPing       Xid = -2
	XidAuth       Xid = -4
	XidSetWatches Xid = -8
)

func hex(n int64) string { return "0x" + strconv.FormatUint(uint64(n), 16) }

// FeatureLevel numbers what Zabra's servers may send each other and store. Each
// level includes those below it, and the first is 1.
type FeatureLevel int32
