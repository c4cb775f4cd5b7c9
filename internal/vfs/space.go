package vfs

import "errors"

// Space describes the volume that a directory is on, in bytes.
type Space struct {
	Free, Total int64
	Volume      uint64 // equal for directories that share their space
}

// SpaceOf measures a directory's volume. An FS need not be able to.
func SpaceOf(fs FS, dir string) (Space, error) {
	if measurable, ok := fs.(interface {
		Space(dir string) (Space, error)
	}); ok {
		return measurable.Space(dir)
	}
	return Space{}, errors.ErrUnsupported
}

// Shrinkable is a File that can give back its end. It must not be mapped meanwhile.
type Shrinkable interface {
	Truncate(size int64) error
}
