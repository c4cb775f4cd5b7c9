package sim

import (
	"errors"

	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/wire"
)

// image is what a member would recover if its power were cut now, and it lost all
// that it has not flushed. It is read from the disk, so no figure of the member's is believed.
type image struct {
	last  wire.Zxid
	epoch wire.Epoch

	disk  *vfs.Mem // as it was after this many flushes
	syncs int
}

func (s *server) readImage() image {
	if s.image.disk == s.disk && s.image.syncs == s.disk.Syncs() {
		return s.image
	}
	s.image = image{disk: s.disk, syncs: s.disk.Syncs()}
	archive, err := store.OpenArchive(store.Options{FS: s.disk.Flushed(), DataDir: dataDir, Codec: s.world.codec})
	switch {
	case err == nil:
		s.image.last, s.image.epoch = archive.Log().Last(), archive.State().CurrentEpoch
	case !errors.Is(err, store.ErrNotFound) && !s.lost && !s.foreign:
		s.world.failf("invariant 4: after a power cut, server %d would find: %v", s.id, err)
	}
	return s.image
}

// imageHolds reports whether a member's image holds z, in an epoch that can win an
// election with it. It reads the disk only if the image last read does not.
func (s *server) imageHolds(z wire.Zxid) bool {
	holds := func(i image) bool { return s.world.check.holds(i.last, z) && i.epoch >= z.Epoch() }
	return s.image.disk == s.disk && holds(s.image) || holds(s.readImage())
}
