package vfs

import (
	"io"
	"os"
	"slices"
	"syscall"
)

const rehearsedBlock = 64 << 10

// rehearsed is a directory or file of a Rehearsal, whose mutex guards it.
type rehearsed struct {
	isDir  bool
	volume string // the real directory on whose disk it would lie

	original           string // the real file that it began as, if any
	originalSize, size int64
	written            map[int64][]byte // blocks, by their offsets
}

type rehearsedFile struct {
	*rehearsed
	owner *Rehearsal
	path  string
	real  *os.File // nil without an original
}

func (r *Rehearsal) open(path string, entry *rehearsed) (_ File, err error) {
	f := &rehearsedFile{rehearsed: entry, owner: r, path: path}
	if entry.original != "" {
		if f.real, err = os.Open(entry.original); err != nil {
			return nil, err
		}
	}
	return f, nil
}

// readBlock fills p, which lies within one block.
func (f *rehearsedFile) readBlock(p []byte, offset int64) error {
	if block := f.written[offset-offset%rehearsedBlock]; block != nil {
		copy(p, block[offset%rehearsedBlock:])
		return nil
	}
	stored := max(0, min(int64(len(p)), f.originalSize-offset))
	if clear(p[stored:]); stored == 0 {
		return nil
	}
	_, err := f.real.ReadAt(p[:stored], offset)
	return err
}

// eachBlock cuts p, which lies at offset, where blocks end.
func eachBlock(p []byte, offset int64, visit func(part []byte, offset int64) error) (done int, _ error) {
	for done < len(p) {
		at := offset + int64(done)
		part := p[done:min(len(p), done+int(rehearsedBlock-at%rehearsedBlock))]
		if err := visit(part, at); err != nil {
			return done, err
		}
		done += len(part)
	}
	return done, nil
}

func (f *rehearsedFile) ReadAt(p []byte, offset int64) (int, error) {
	f.owner.mu.Lock()
	defer f.owner.mu.Unlock()
	n, err := eachBlock(p[:max(0, min(int64(len(p)), f.size-offset))], offset, f.readBlock)
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (f *rehearsedFile) WriteAt(p []byte, offset int64) (int, error) {
	if err := f.Allocate(offset + int64(len(p))); err != nil {
		return 0, err
	}
	f.owner.mu.Lock()
	defer f.owner.mu.Unlock()
	return eachBlock(p, offset, f.writeBlock)
}

func (f *rehearsedFile) writeBlock(p []byte, offset int64) error {
	start := offset - offset%rehearsedBlock
	if f.written[start] == nil {
		block := make([]byte, rehearsedBlock)
		if err := f.readBlock(block, start); err != nil {
			return err
		}
		if f.written == nil {
			f.written = map[int64][]byte{}
		}
		f.written[start] = block
	}
	copy(f.written[start][offset-start:], p)
	return nil
}

func (f *rehearsedFile) Allocate(size int64) error {
	f.owner.mu.Lock()
	defer f.owner.mu.Unlock()
	if size <= f.size {
		return nil
	}
	if space, err := f.owner.space(f.volume); err == nil && size-f.size > space.Free {
		return pathError("allocate", f.path, syscall.ENOSPC)
	}
	f.owner.resize(f.rehearsed, size)
	return nil
}

// Truncate implements [Shrinkable].
func (f *rehearsedFile) Truncate(size int64) error {
	f.owner.mu.Lock()
	defer f.owner.mu.Unlock()
	for start, block := range f.written {
		clear(block[min(max(size-start, 0), rehearsedBlock):])
	}
	f.originalSize = min(f.originalSize, size)
	f.owner.resize(f.rehearsed, size)
	return nil
}

func (f *rehearsedFile) Size() (int64, error) {
	f.owner.mu.Lock()
	defer f.owner.mu.Unlock()
	return f.size, nil
}

func (f *rehearsedFile) Close() error {
	if f.real == nil {
		return nil
	}
	return f.real.Close()
}

func (f *rehearsedFile) Map(int64) (Mapping, error) { return rehearsedMapping{f}, nil }
func (*rehearsedFile) Sync() error                  { return nil }
func (*rehearsedFile) WriteBack(_, _ int64) error   { return nil }
func (*rehearsedFile) DropCache()                   {}
func (*rehearsedFile) NoReadAhead()                 {}

type rehearsedMapping struct{ file *rehearsedFile }

func (m rehearsedMapping) Store(offset int64, head, body []byte) error {
	_, err := m.file.WriteAt(slices.Concat(head, body), offset)
	return err
}

func (rehearsedMapping) Sync(_, _ int64) error { return nil }
func (rehearsedMapping) Release(_, _ int64)    {}
func (rehearsedMapping) Close() error          { return nil }
