package store

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/wire"
)

// State is what a member remembers besides its history.
type State struct {
	AcceptedEpoch, CurrentEpoch wire.Epoch
	Ensemble                    uint64
	// Repairing says that the member has lost data, and must not vote.
	Repairing bool
	// Doubtful says that a torn end was cut off the log, and may have been acknowledged.
	Doubtful bool
	// Replica is opaque to the store.
	Replica []byte
	// Provenance says where imported or restored data came from.
	Provenance string
}

// stateRecord is the contents of the state file, in little-endian order:
//
//	 0  magic "ZABRASTA"     32  u32 accepted epoch    52  u32 length of Provenance
//	 8  u32 format version   36  u32 current epoch     56  u32 CRC-32C of the body
//	12  u32 flags            40  u64 ensemble id       60  u32 CRC-32C of bytes 0 to 59
//	16  u64 store id         48  u32 length of Replica 64  body: Replica, Provenance
//	24  u64 history number
type stateRecord struct {
	State
	history historyID // number 0: there is none yet
	seeded  bool      // the history begins with a snapshot, and not with an empty tree
	// level is the most that the history may use. It is stored as the format
	// version, so that an earlier release refuses what it would take for damage.
	level wire.FeatureLevel
}

const (
	stateMagic      = "ZABRASTA"
	stateHeaderSize = 64 // within one sector

	flagRepairing = 1
	flagSeeded    = 2
	flagDoubtful  = 4
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

func (r *stateRecord) encode() []byte {
	var flags uint32
	if r.Repairing {
		flags |= flagRepairing
	}
	if r.seeded {
		flags |= flagSeeded
	}
	if r.Doubtful {
		flags |= flagDoubtful
	}
	body := append(bytes.Clone(r.Replica), r.Provenance...)
	b := append(make([]byte, 0, stateHeaderSize+len(body)), stateMagic...)
	b = le.AppendUint32(b, uint32(max(r.level, feature.Base)))
	b = le.AppendUint32(b, flags)
	b = le.AppendUint64(b, r.history.store)
	b = le.AppendUint64(b, r.history.number)
	b = le.AppendUint32(b, uint32(r.AcceptedEpoch))
	b = le.AppendUint32(b, uint32(r.CurrentEpoch))
	b = le.AppendUint64(b, r.Ensemble)
	b = le.AppendUint32(b, uint32(len(r.Replica)))
	b = le.AppendUint32(b, uint32(len(r.Provenance)))
	b = le.AppendUint32(b, crc32.Checksum(body, castagnoli))
	b = le.AppendUint32(b, crc32.Checksum(b, castagnoli))
	return append(b, body...)
}

func decodeState(path string, b []byte) (r stateRecord, err error) {
	if len(b) < stateHeaderSize || string(b[:8]) != stateMagic || crc32.Checksum(b[:60], castagnoli) != le.Uint32(b[60:]) {
		return r, vfs.Corruptf(path, 0, "bad checksum in the state record")
	}
	level := wire.FeatureLevel(le.Uint32(b[8:]))
	if level < feature.Base || level > feature.Highest {
		return r, fmt.Errorf("%s has format version %d, and this release reads only up to %d", path, uint32(level), feature.Highest)
	}
	body, split := b[stateHeaderSize:], int64(le.Uint32(b[48:]))
	if split+int64(le.Uint32(b[52:])) != int64(len(body)) || crc32.Checksum(body, castagnoli) != le.Uint32(b[56:]) {
		return r, vfs.Corruptf(path, stateHeaderSize, "bad checksum in the state record")
	}
	flags := le.Uint32(b[12:])
	return stateRecord{
		State: State{
			AcceptedEpoch: wire.Epoch(le.Uint32(b[32:])),
			CurrentEpoch:  wire.Epoch(le.Uint32(b[36:])),
			Ensemble:      le.Uint64(b[40:]),
			Repairing:     flags&flagRepairing != 0,
			Doubtful:      flags&flagDoubtful != 0,
			Replica:       append([]byte(nil), body[:split]...),
			Provenance:    string(body[split:]),
		},
		history: historyID{store: le.Uint64(b[16:]), number: le.Uint64(b[24:])},
		seeded:  flags&flagSeeded != 0,
		level:   level,
	}, nil
}
