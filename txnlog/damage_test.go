package txnlog

import (
	"bytes"
	"errors"
	"hash/crc32"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/vfs"
)

func TestAnyFlippedByteIsHarmlessOrReported(t *testing.T) {
	for name, settle := range map[string]func(*Log){
		"clean stop":  func(l *Log) { check(l.Close()) },
		"idle marker": func(l *Log) { check(l.Mark(l.Last())); must(l.Sync()) },
	} {
		for n := 6; n < 8; n++ {
			disk := vfs.NewMem(1)
			l := must(Create(tiny(disk), 0))
			want := fill(l, n, 1)
			settle(l)
			for _, file := range disk.Files() {
				for offset := range int64(len(must(vfs.ReadFile(disk, file)))) {
					damaged := disk.Clone()
					damaged.Flip(file, offset)
					_, got, err := reopen(tiny(damaged))
					damage, ok := errors.AsType[*vfs.CorruptionError](err)
					if err == nil && same(got, want) || ok && damage.File == file && damage.Offset <= offset && offset < damage.Offset+200 {
						continue
					}
					t.Fatalf("%s: byte %d of %s: %d of %d batches, %v", name, offset, file, len(got), len(want), err)
				}
			}
		}
	}
}

func TestAFlipInTheLastFlushIsCutAndLogged(t *testing.T) {
	disk := vfs.NewMem(1)
	l := must(Create(tiny(disk), 0))
	want := fill(l, 2, 1)
	torn := l.active().tail.offset
	for range 2 { // The second batch is intact, but proves nothing about the first.
		check(l.Append(batchAfter(l.Last(), 1, 1, 48), 0))
	}
	must(l.Sync())
	disk.Crash()
	file := disk.Files()[0]
	disk.Flip(file, torn+recordHeaderSize)

	var logged bytes.Buffer
	o := tiny(disk)
	o.Logger = slog.New(slog.NewTextHandler(&logged, nil))
	before := must(vfs.ReadFile(disk, file))
	o.ReadOnly = true
	l = must(Open(o))
	expect(t, l, want)
	if l.Append(batchAfter(l.Last(), 1, 1, 1), 0) == nil || l.Close() != nil || !bytes.Equal(must(vfs.ReadFile(disk, file)), before) {
		t.Error("a read-only log must change nothing")
	}

	logged.Reset()
	o.ReadOnly = false
	l = must(Open(o))
	expect(t, l, want)
	if line := logged.String(); !strings.Contains(line, "torn") || !strings.Contains(line, file) || !strings.Contains(line, "offset=184") {
		t.Errorf("logged %q", line)
	}

	// The same batch again must not bring the one after it back to life.
	want = append(want, batchAfter(l.Last(), 1, 1, 48))
	check(l.Append(want[2], 0))
	must(l.Sync())
	disk.Crash()
	expect(t, must(Open(o)), want)
}

func TestAMissingOrForeignSegmentIsDamage(t *testing.T) {
	disk, other := vfs.NewMem(1), vfs.NewMem(1)
	fill(must(Create(tiny(disk), 0)), 20, 1)
	o := tiny(other)
	o.ID++
	fill(must(Create(o, 0)), 20, 1)
	for i, file := range disk.Files() {
		for name, damage := range map[string]func(vfs.FS) error{
			"missing": func(d vfs.FS) error { return d.Remove(file) },
			"empty":   func(d vfs.FS) error { return vfs.ReplaceFile(d, file, nil) },
			"short":   func(d vfs.FS) error { return vfs.ReplaceFile(d, file, must(vfs.ReadFile(d, file))[:100]) },
			"foreign": func(d vfs.FS) error { return vfs.ReplaceFile(d, file, must(vfs.ReadFile(other, file))) },
		} {
			damaged := disk.Clone()
			check(damage(damaged))
			l, got, err := reopen(tiny(damaged))
			if name == "missing" && i == 0 && err == nil && l.Base() > 0 {
				continue // as after a purge
			}
			if !vfs.IsCorruption(err) {
				t.Errorf("%s %s: %d batches, %v", name, file, len(got), err)
			}
		}
	}
}

func TestALaterFormatIsNotDamage(t *testing.T) {
	b := (&segmentHeader{}).encode()
	b[8]++
	le.PutUint32(b[60:], crc32.Checksum(b[:60], castagnoli))
	if _, err := decodeSegmentHeader("f", b); err == nil || vfs.IsCorruption(err) || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("got %v", err)
	}
}

// reseal makes a segment's checksums right, so that the fuzzer gets past them.
func reseal(b []byte) {
	if len(b) < segmentHeaderSize {
		return
	}
	le.PutUint32(b[60:], crc32.Checksum(b[:60], castagnoli))
	h, err := decodeSegmentHeader("", b[:segmentHeaderSize])
	for at := h.start; err == nil && at.offset+recordHeaderSize <= int64(len(b)); {
		r, _ := decodeRecord(b[at.offset:], &h, at.offset)
		payload := b[at.offset+recordHeaderSize:]
		r.encode(b[at.offset:], &h, at, payload[:min(len(payload), int(r.length))])
		if at = r.after(at); r.flushed == 0 {
			return
		}
	}
}

func FuzzOpen(f *testing.F) {
	disk := vfs.NewMem(1)
	l := must(Create(tiny(disk), 0))
	fill(l, 6, 1)
	check(l.Close())
	files := disk.Files()
	for _, checksums := range []bool{false, true} {
		f.Add(must(vfs.ReadFile(disk, files[0])), must(vfs.ReadFile(disk, files[1])), checksums)
		f.Add(must(vfs.ReadFile(disk, files[1])), []byte{}, checksums)
	}
	f.Fuzz(func(t *testing.T, first, second []byte, checksums bool) {
		disk := vfs.NewMem(1)
		check(disk.MkdirAll("/log"))
		for i, data := range [][]byte{slices.Clone(first), slices.Clone(second)} {
			if checksums {
				reseal(data)
			}
			if len(data) > 0 {
				check(vfs.ReplaceFile(disk, files[i], data))
			}
		}
		l, batches, err := reopen(tiny(disk))
		if err != nil {
			return
		}
		last := l.Base()
		for _, b := range batches {
			if !follows(last, b.First, b.Last) {
				t.Fatalf("%v to %v follows %v", b.First, b.Last, last)
			}
			last = b.Last
		}
		if last != l.Last() {
			t.Fatalf("read through %v of %v", last, l.Last())
		}
		if next := (Batch{First: last + 1, Last: last + 1}); l.Append(next, 0) == nil {
			batches = append(batches, next)
		}
		check(l.Close())
		expect(t, must(Open(tiny(disk))), batches)
	})
}
