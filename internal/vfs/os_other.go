//go:build !linux

package vfs

func (f osFile) Allocate(size int64) error { return fillWithZeros(f, size) }

// The rest are hints, which only Linux takes.

func (osFile) WriteBack(_, _ int64) error { return nil }
func (osFile) DropCache()                 {}
func (osFile) NoReadAhead()               {}

func adviseRandom([]byte) {}
func populate([]byte)     {}
func release([]byte)      {}

func (osFile) awaitThaw() {}
