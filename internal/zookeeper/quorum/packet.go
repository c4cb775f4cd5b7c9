// Package quorum speaks ZooKeeper's protocols between servers, as far as a
// learner needs them: the packets of the quorum port, the notifications of the
// election port, and TLS and SASL on both. It knows nothing of what they mean.
package quorum

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/zabra/zabra/internal/auth"
	"github.com/zabra/zabra/internal/zookeeper/apache"
	"github.com/zabra/zabra/wire"
)

// Type is the kind of a Packet.
type Type int32

// The types, under ZooKeeper's names.
const (
	Request           Type = 1
	Proposal          Type = 2
	Ack               Type = 3
	Commit            Type = 4
	Ping              Type = 5
	Revalidate        Type = 6
	Sync              Type = 7
	Inform            Type = 8
	CommitAndActivate Type = 9
	NewLeader         Type = 10
	FollowerInfo      Type = 11
	UpToDate          Type = 12
	Diff              Type = 13
	Trunc             Type = 14
	Snap              Type = 15
	ObserverInfo      Type = 16
	LeaderInfo        Type = 17
	AckEpoch          Type = 18
	InformAndActivate Type = 19
)

// maxData is far above jute.maxbuffer, since a session's close lists all its ephemerals.
const maxData = 512 << 20

// Packet is one message on the quorum port, big-endian:
//
//	type(4) zxid(8) buffer data | vec<string scheme, string id> identities
type Packet struct {
	Type Type
	Zxid wire.Zxid
	Data []byte // nil is null
	// Identities go with a Request. Those that a leader sends are dropped.
	Identities []auth.Identity
	// Tree is what followed a Snap.
	Tree *apache.Copy
}

// Append encodes the packet. The list of identities is never null, which would fail a request.
func (p *Packet) Append(b []byte) []byte {
	b = wire.AppendBuffer(wire.AppendInt64(wire.AppendInt32(b, int32(p.Type)), p.Zxid), p.Data)
	return auth.AppendIdentities(wire.AppendInt32(b, int32(len(p.Identities))), p.Identities)
}

// ReadPacket reads one, but not the tree after a Snap.
func ReadPacket(r io.Reader) (p Packet, err error) {
	var header [12]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return p, err
	}
	d := wire.NewDecoder(header[:])
	p.Type, p.Zxid = Type(d.Int32()), wire.Zxid(d.Int64())
	if p.Type < Request || p.Type > InformAndActivate {
		return p, fmt.Errorf("a packet of the unknown type %d", p.Type)
	}
	if p.Data, err = readBuffer(r, maxData); err != nil {
		return p, err
	}
	const maxIdentities, maxName = 1 << 10, 64 << 10
	count, err := readLength(r, maxIdentities)
	for i := 0; i < 2*count && err == nil; i++ {
		_, err = readBuffer(r, maxName)
	}
	return p, err
}

// readLength returns -1 for null.
func readLength(r io.Reader, limit int) (int, error) {
	var field [4]byte
	if _, err := io.ReadFull(r, field[:]); err != nil {
		return 0, err
	}
	length := int(int32(binary.BigEndian.Uint32(field[:])))
	if length < -1 || length > limit {
		return 0, fmt.Errorf("a length of %d, where at most %d can be", length, limit)
	}
	return length, nil
}

// readBuffer takes much memory only as the bytes arrive.
func readBuffer(r io.Reader, limit int) ([]byte, error) {
	const trusted = 64 << 10
	length, err := readLength(r, limit)
	if err != nil || length < 0 {
		return nil, err
	}
	if length <= trusted {
		data := make([]byte, length)
		_, err := io.ReadFull(r, data)
		return data, err
	}
	var data bytes.Buffer
	if _, err = io.CopyN(&data, r, int64(length)); errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return data.Bytes(), err
}
