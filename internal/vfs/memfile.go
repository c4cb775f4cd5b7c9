package vfs

import (
	"errors"
	"io"
	"io/fs"
	"slices"
	"syscall"
)

// memSector is smaller than any real sector, so that small records tear too.
const memSector = 64

// memData is the contents of a simulated file.
type memData struct {
	cache   []byte
	disk    []byte  // no longer than cache
	dirty   []bool  // by sector
	spoiled []int64 // offsets that cannot be read
}

func sectors(size int64) int { return int((size + memSector - 1) / memSector) }

func extend[T any](s []T, length int) []T {
	return append(s, make([]T, max(0, length-len(s)))...)
}

func (d *memData) sector(b []byte, i int) []byte {
	return b[min(i*memSector, len(b)):min((i+1)*memSector, len(b))]
}

func (d *memData) persist(i int) { copy(d.sector(d.disk, i), d.sector(d.cache, i)) }

// flush marks the sectors in a range clean, and writes those that survive.
func (d *memData) flush(from, to int64, survives func() bool) {
	if len(d.disk) < len(d.cache) && survives() {
		d.disk = extend(d.disk, len(d.cache))
	}
	for i := int(from / memSector); i < min(sectors(to), len(d.dirty)); i++ {
		if d.dirty[i] && survives() {
			d.persist(i)
		}
		d.dirty[i] = false
	}
}

func (d *memData) crash(survives func() bool) {
	d.flush(0, int64(len(d.cache)), survives)
	d.cache = append(d.cache[:0], d.disk...)
	d.dirty = d.dirty[:sectors(int64(len(d.cache)))]
}

func (d *memData) clone() *memData {
	return &memData{cache: slices.Clone(d.cache), disk: slices.Clone(d.cache), dirty: make([]bool, len(d.dirty))}
}

// memFile is a handle on a simulated file, or a lock.
type memFile struct {
	mem      *Mem
	boot     int
	path     string
	data     *memData
	writable bool
	closed   bool
}

func (f *memFile) call(op string, run func() error) error {
	return f.mem.call(op, f.path, func() error {
		if err := f.usable(); err != nil {
			return err
		}
		return run()
	})
}

func (f *memFile) usable() error {
	switch {
	case f.boot != f.mem.boot:
		return ErrHalted
	case f.closed:
		return fs.ErrClosed
	}
	return nil
}

func (f *memFile) grow(size int64) error {
	if !f.writable {
		return fs.ErrPermission
	}
	needed := size - int64(len(f.data.cache))
	if needed > 0 && f.mem.capacity > 0 && needed > f.mem.capacity-f.mem.used() {
		return syscall.ENOSPC
	}
	f.data.cache = extend(f.data.cache, int(size))
	f.data.dirty = extend(f.data.dirty, sectors(size))
	return nil
}

func (f *memFile) write(p []byte, offset int64) {
	for i := int(offset / memSector); len(p) > 0 && i < sectors(offset+int64(len(p))); i++ {
		// The kernel may have written the sector's earlier contents already.
		if f.data.dirty[i] && f.mem.random.IntN(8) == 0 {
			f.data.persist(i)
		}
		f.data.dirty[i] = true
	}
	copy(f.data.cache[offset:], p)
}

func (f *memFile) ReadAt(p []byte, offset int64) (n int, err error) {
	err = f.call("read", func() error {
		if slices.ContainsFunc(f.data.spoiled, func(at int64) bool { return offset <= at && at < offset+int64(len(p)) }) {
			return syscall.EIO
		}
		n = copy(p, f.data.cache[min(offset, int64(len(f.data.cache))):])
		return nil
	})
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (f *memFile) WriteAt(p []byte, offset int64) (n int, err error) {
	err = f.call("write", func() error {
		if err := f.grow(offset + int64(len(p))); err != nil {
			return err
		}
		f.write(p, offset)
		n = len(p)
		return nil
	})
	return n, err
}

func (f *memFile) Size() (size int64, err error) {
	err = f.call("stat", func() error {
		size = int64(len(f.data.cache))
		return nil
	})
	return size, err
}

func (f *memFile) Allocate(size int64) error {
	return f.call("allocate", func() error { return f.grow(size) })
}

// Truncate is durable at once, which is the worse case for whoever relies on the old size.
func (f *memFile) Truncate(size int64) error {
	return f.call("truncate", func() error {
		d := f.data
		d.cache, d.disk, d.dirty = d.cache[:size], d.disk[:min(size, int64(len(d.disk)))], d.dirty[:sectors(size)]
		return nil
	})
}

func (f *memFile) Sync() error { return f.sync(0, 1<<30) }

func (f *memFile) sync(from, to int64) error {
	f.mem.mu.Lock()
	defer f.mem.mu.Unlock()
	if err := f.usable(); err != nil {
		return pathError("sync", f.path, err)
	}
	f.mem.syncs++
	err := f.mem.fault()
	if !errors.Is(err, ErrHalted) {
		f.data.flush(from, to, func() bool { return err == nil || f.mem.random.IntN(2) == 0 })
	}
	return pathError("sync", f.path, err)
}

func (f *memFile) DropCache() {
	f.mem.mu.Lock()
	defer f.mem.mu.Unlock()
	for i, dirty := range f.data.dirty {
		if !dirty {
			cached := f.data.sector(f.data.cache, i)
			clear(cached[copy(cached, f.data.sector(f.data.disk, i)):])
		}
	}
}

func (f *memFile) WriteBack(_, _ int64) error { return nil }
func (f *memFile) NoReadAhead()               {}

func (f *memFile) Close() error {
	f.mem.mu.Lock()
	defer f.mem.mu.Unlock()
	f.closed = true
	return nil
}

func (f *memFile) Map(size int64) (Mapping, error) {
	if err := f.call("mmap", func() error { return f.grow(0) }); err != nil {
		return nil, err
	}
	return memMapping{f, size}, nil
}

type memMapping struct {
	file *memFile
	size int64
}

func (m memMapping) Store(offset int64, head, body []byte) error {
	return m.file.call("write", func() error {
		if offset+int64(len(head)+len(body)) > min(m.size, int64(len(m.file.data.cache))) {
			return errFault
		}
		m.file.write(head, offset)
		m.file.write(body, offset+int64(len(head)))
		return nil
	})
}

func (m memMapping) Sync(from, to int64) error { return m.file.sync(from, to) }
func (m memMapping) Release(_, _ int64)        {}
func (m memMapping) Close() error              { return nil }
