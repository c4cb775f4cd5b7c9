package quorum

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/zabra/zabra/wire"
)

// State is what a server says that it does.
type State int32

// The states.
const (
	Looking State = iota
	Following
	Leading
	Observing
)

// Notification is one message on the election port, after its length:
//
//	state(4) leader(8) zxid(8) round(8) epoch(8) version(4) rest
//
// With version 2 the rest is the membership. A seat sends version 1, since a
// looking server may adopt a membership, and then its Mark, which ZooKeeper ignores:
//
//	"ZABRASEA" flags(4) voters(8)
type Notification struct {
	State State
	Vote
	Round   int64
	Members string // from ZooKeeper
	Mark    Mark   // from a seat
}

// Vote names a candidate or a leader, with its history. A question has the lowest values.
type Vote struct {
	Leader wire.ServerID
	Zxid   wire.Zxid
	Epoch  int64
}

// Mark is what seats tell each other.
type Mark struct {
	Flags Flags
	// Voters is a hash of the sender's voters. Seats count each other only if theirs are equal.
	Voters uint64
}

// Flags describe a seat.
type Flags int32

// The flags.
const (
	IsSeat     Flags = 1 << iota
	MayVote          // it holds all that its id has acknowledged
	Leaderless       // it has lost ZooKeeper's leader, or has looked and found none
	HasLeft          // it has durably left ZooKeeper
)

// Has reports whether all these flags are set.
func (m Mark) Has(flags Flags) bool { return m.Flags&flags == flags }

const (
	markMagic       = "ZABRASEA"
	maxNotification = 512 << 10
)

// Append encodes a seat's notification, with its length.
func (n *Notification) Append(b []byte) []byte {
	const version = int32(1)
	body := wire.AppendInt64(wire.AppendInt64(wire.AppendInt32(nil, int32(n.State)), int64(n.Leader)), n.Zxid)
	body = wire.AppendInt32(wire.AppendInt64(wire.AppendInt64(body, n.Round), n.Epoch), version)
	body = wire.AppendInt64(wire.AppendInt32(append(body, markMagic...), int32(n.Mark.Flags)), int64(n.Mark.Voters))
	return wire.AppendBuffer(b, body)
}

// ReadNotification reads one of ZooKeeper 3.5 or later, or of a seat.
func ReadNotification(r io.Reader) (n Notification, _ error) {
	body, err := readBuffer(r, maxNotification)
	if err != nil {
		return n, err
	}
	d := wire.NewDecoder(body)
	n.State, n.Leader, n.Zxid = State(d.Int32()), wire.ServerID(d.Int64()), wire.Zxid(d.Int64())
	n.Round, n.Epoch = d.Int64(), d.Int64()
	if version := d.Int32(); version > 1 {
		n.Members = d.Text()
	} else if bytes.HasPrefix(d.Rest(), []byte(markMagic)) {
		d.Bytes(len(markMagic))
		n.Mark = Mark{Flags(d.Int32()), uint64(d.Int64())}
	}
	if d.Err() != nil || n.State < Looking || n.State > Observing {
		return Notification{}, errors.New("a malformed notification")
	}
	return n, nil
}

// A caller on the election port begins with one of these, its id and its own address.
const (
	greetingWithAddress   int64 = -65536
	greetingWithAddresses int64 = -65535
	maxAddress                  = 2048
)

func appendGreeting(b []byte, id wire.ServerID, address string) []byte {
	return wire.AppendString(wire.AppendInt64(wire.AppendInt64(b, greetingWithAddress), int64(id)), address)
}

// readGreeting drops the address: a member is called only where the membership lists it.
func readGreeting(r io.Reader) (wire.ServerID, error) {
	var header [16]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return 0, err
	}
	d := wire.NewDecoder(header[:])
	if kind := d.Int64(); kind != greetingWithAddress && kind != greetingWithAddresses {
		return 0, fmt.Errorf("it begins with %#x, which is no greeting of ZooKeeper 3.5 or later", header[:8])
	}
	_, err := readBuffer(r, maxAddress)
	return wire.ServerID(d.Int64()), err
}
