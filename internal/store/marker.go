package store

import (
	"errors"
	"hash/crc32"
	"io/fs"
	"path/filepath"

	"github.com/zabra/zabra/internal/era"
	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/wire"
)

const (
	markerName       = "quarantine"
	markerMagic      = "ZABRAQUA"
	markerHeaderSize = 44

	markerRanked   = 1
	markerSeeded   = 2
	markerDoubtful = 4
	markerPinned   = 8
)

// marker puts a history in quarantine. It lies among the snapshots. Little-endian:
//
//	 0  magic "ZABRAQUA"    20  u32 accepted epoch    36  u64 last zxid
//	 8  u64 log id          24  u32 current epoch     44  the cause, as text
//	16  u32 flags           28  u64 ensemble id           u32 CRC-32C of all before it
type marker struct {
	accepted, current wire.Epoch
	ensemble          uint64
	last              wire.Zxid
	cause             string
	seeded, doubtful  bool
	// ranked says that the member voted with this history and these epochs.
	ranked bool
	// pinned says that no repair replaces the history: only an operator deletes it.
	pinned bool
	// unreadable stands for a marker that is damaged. It is not stored.
	unreadable bool
}

// replacedBy reports whether a member with this state has all that the history held.
func (m marker) replacedBy(s State) bool {
	ofUnknownEnsemble := m.ensemble == 0 && m.last != 0
	return !s.Repairing && !m.pinned && !ofUnknownEnsemble && era.Same(m.accepted, s.AcceptedEpoch) && !differentEnsembles(m.ensemble, s.Ensemble)
}

// differentEnsembles takes 0 for an id that is not known.
func differentEnsembles(a, b uint64) bool { return a != 0 && b != 0 && a != b }

func (h *history) markerPath() string { return filepath.Join(h.dir, markerName) }

func (h *history) encodeMarker(m marker) []byte {
	var flags uint32
	for flag, set := range map[uint32]bool{markerRanked: m.ranked, markerSeeded: m.seeded, markerDoubtful: m.doubtful, markerPinned: m.pinned} {
		if set {
			flags |= flag
		}
	}
	b := le.AppendUint64([]byte(markerMagic), h.dirs.logOptions(h.id).ID)
	b = le.AppendUint32(b, flags)
	b = le.AppendUint32(le.AppendUint32(b, uint32(m.accepted)), uint32(m.current))
	b = le.AppendUint64(le.AppendUint64(b, m.ensemble), uint64(m.last))
	b = append(b, m.cause...)
	return le.AppendUint32(b, crc32.Checksum(b, castagnoli))
}

func (h *history) writeMarker(m marker) error {
	if err := h.dirs.FS.MkdirAll(h.dir); err != nil {
		return err
	}
	return vfs.ReplaceFile(h.dirs.FS, h.markerPath(), h.encodeMarker(m))
}

// readMarker returns a pinned one if the file is damaged.
func (h *history) readMarker() (m marker, found bool) {
	b, err := twice(func() ([]byte, error) { return vfs.ReadFile(h.dirs.FS, h.markerPath()) })
	if errors.Is(err, fs.ErrNotExist) {
		return marker{}, false
	}
	if len(b) >= markerHeaderSize+crc32.Size {
		flags := le.Uint32(b[16:])
		m = marker{
			accepted: wire.Epoch(le.Uint32(b[20:])), current: wire.Epoch(le.Uint32(b[24:])),
			ensemble: le.Uint64(b[28:]), last: wire.Zxid(le.Uint64(b[36:])), cause: string(b[markerHeaderSize : len(b)-crc32.Size]),
			ranked: flags&markerRanked != 0, seeded: flags&markerSeeded != 0, doubtful: flags&markerDoubtful != 0, pinned: flags&markerPinned != 0,
		}
		if string(h.encodeMarker(m)) == string(b) {
			return m, true
		}
	}
	return marker{cause: "its marker is damaged", pinned: true, unreadable: true}, true
}
