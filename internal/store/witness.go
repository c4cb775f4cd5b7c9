package store

import (
	"errors"
	"hash/crc32"
	"io/fs"
	"path/filepath"

	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/wire"
)

const (
	witnessName  = "witness"
	witnessMagic = "ZABRAWIT"
	witnessSize  = 40 // within one sector
)

// witness says how far a log was durable. It lies apart from the log, whose last
// block could otherwise vanish together with all evidence of it. Little-endian:
//
//	0  magic "ZABRAWIT"    16  u64 durable zxid      32  u32 epoch
//	8  u64 log id          24  u64 committed zxid    36  u32 CRC-32C of bytes 0 to 35
type witness struct {
	// durable holds only while epoch is the last one promised: a later leader may cut it off.
	durable wire.Zxid
	epoch   wire.Epoch
	// committed is durable too, and holds for good.
	committed wire.Zxid
}

// vouchesFor returns the least that the log must hold.
func (w witness) vouchesFor(s State) wire.Zxid {
	if w.epoch == s.AcceptedEpoch {
		return w.durable
	}
	return w.committed
}

func (h *history) witnessPath() string { return filepath.Join(h.dir, witnessName) }

func (h *history) encodeWitness(w witness) []byte {
	b := le.AppendUint64([]byte(witnessMagic), h.dirs.logOptions(h.id).ID)
	b = le.AppendUint64(le.AppendUint64(b, uint64(w.durable)), uint64(w.committed))
	b = le.AppendUint32(b, uint32(w.epoch))
	return le.AppendUint32(b, crc32.Checksum(b, castagnoli))
}

// readWitness returns one that vouches for nothing if the file is missing or damaged.
func (h *history) readWitness() (w witness) {
	b, err := vfs.ReadFile(h.dirs.FS, h.witnessPath())
	if len(b) == witnessSize {
		w = witness{durable: wire.Zxid(le.Uint64(b[16:])), committed: wire.Zxid(le.Uint64(b[24:])), epoch: wire.Epoch(le.Uint32(b[32:]))}
		if string(h.encodeWitness(w)) == string(b) {
			return w
		}
	}
	if !errors.Is(err, fs.ErrNotExist) {
		h.dirs.Logger.Warn("the witness of the log's end is unreadable, and will be written anew", "file", h.witnessPath(), "error", err)
	}
	return witness{}
}

// Witness records how far the log is durable now. It may run beside appends and flushes.
func (s *Store) Witness() error {
	if s.dirs.NoSync {
		return nil // Only Close makes the log durable.
	}
	h := s.current.Load()
	if err := h.writeWitness(s.State()); err != nil && !h.retired.Load() {
		return err
	}
	return nil
}

// writeWitness needs a state from before its call. A member that has adopted the
// epoch that it promised cuts nothing off until it promises another.
func (h *history) writeWitness(s State) error {
	h.witnessing.Lock()
	defer h.witnessing.Unlock()
	w := witness{durable: h.log.Durable(), epoch: s.AcceptedEpoch}
	w.committed = min(w.durable, h.log.Committed())
	if s.CurrentEpoch != s.AcceptedEpoch || s.Repairing {
		w.durable = w.committed
	}
	f, err := h.dirs.FS.Edit(h.witnessPath())
	if errors.Is(err, fs.ErrNotExist) {
		return vfs.ReplaceFile(h.dirs.FS, h.witnessPath(), h.encodeWitness(w))
	}
	if err != nil {
		return err
	}
	return overwrite(f, h.encodeWitness(w))
}

// overwrite durably replaces the first bytes of a file, and closes it.
func overwrite(f vfs.File, b []byte) error {
	defer f.Close()
	if _, err := f.WriteAt(b, 0); err != nil {
		return err
	}
	return f.Sync()
}
