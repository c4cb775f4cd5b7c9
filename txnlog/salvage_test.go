package txnlog

import (
	"slices"
	"syscall"
	"testing"

	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/wire"
)

func closedLog(segmentSize int64) (*vfs.Mem, []Batch) {
	disk := vfs.NewMem(1)
	o := tiny(disk)
	o.SegmentSize = segmentSize
	l := must(Create(o, 0))
	batches := fill(l, 30, 1)
	check(l.Close())
	return disk, batches
}

// countSalvaged fails if anything that Salvage says is untrue.
func countSalvaged(t *testing.T, disk vfs.FS, written []Batch) (intact int) {
	t.Helper()
	for _, r := range must(Salvage(tiny(disk))).Batches {
		i := slices.IndexFunc(written, func(b Batch) bool { return b.First == r.First })
		var previous wire.Zxid
		if i > 0 {
			previous = written[i-1].Last
		}
		if i < 0 || r.Previous >= 0 && r.Previous != previous || r.Intact && !same([]Batch{must(r.Read())}, written[i:i+1]) {
			t.Fatalf("invented %+v", r)
		}
		if r.Intact {
			intact++
		}
	}
	return intact
}

func TestAFlippedByteCostsSalvageOneBatchAtMost(t *testing.T) {
	disk, written := closedLog(512)
	if r := must(Salvage(tiny(disk))); !r.EndsCleanly || r.Last != written[29].Last || countSalvaged(t, disk, written) != 30 {
		t.Fatalf("without damage: %+v", r)
	}
	for _, file := range disk.Files() {
		for offset := range int64(512) {
			damaged := disk.Clone()
			damaged.Flip(file, offset)
			if n := countSalvaged(t, damaged, written); n < 29 || offset < segmentHeaderSize && n < 30 {
				t.Fatalf("byte %d of %s: %d batches are left", offset, file, n)
			}
			if r := must(Salvage(tiny(damaged))); r.EndsCleanly && r.Last != written[29].Last {
				t.Fatalf("byte %d of %s: a clean end at %v", offset, file, r.Last)
			}
		}
	}
}

// badSector is a disk that cannot read one sector of any file.
type badSector struct {
	vfs.FS
	vfs.File
	at int64
}

func (b badSector) Open(path string) (_ vfs.File, err error) {
	b.File, err = b.FS.Open(path)
	return b, err
}

func (b badSector) ReadAt(p []byte, offset int64) (int, error) {
	if offset < b.at+sectorSize && offset+int64(len(p)) > b.at {
		return 0, syscall.EIO
	}
	return b.File.ReadAt(p, offset)
}

func TestSalvageGoesOnBeyondALostSector(t *testing.T) {
	disk, written := closedLog(8192)
	file := disk.Files()[0]
	for at := int64(0); at < 2560; at += sectorSize {
		disks := []vfs.FS{badSector{FS: disk, at: at}}
		for _, content := range [][]byte{make([]byte, sectorSize), must(vfs.ReadFile(disk, file))[2560:][:sectorSize]} {
			damaged := disk.Clone()
			must(must(damaged.Edit(file)).WriteAt(content, at))
			disks = append(disks, damaged)
		}
		for kind, damaged := range disks {
			if n := countSalvaged(t, damaged, written); n < 22 || n == 30 {
				t.Errorf("damage %d at %d: %d batches are left", kind, at, n)
			}
		}
	}
}
