//go:build !linux && !darwin

package descriptors

// Usage is not known on this system.
func Usage() (open, limit int, known bool) { return 0, 0, false }
