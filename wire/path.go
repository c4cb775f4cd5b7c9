package wire

import "strings"

// ValidPath reports whether ZooKeeper accepts path as the name of a node.
func ValidPath(path string) bool {
	if path == "/" {
		return true
	}
	if !strings.HasPrefix(path, "/") {
		return false
	}
	start := 1
	for i, r := range path {
		switch {
		case r == '/' && i > 0:
			if !validSegment(path[start:i]) {
				return false
			}
			start = i + 1
		// ZooKeeper tests UTF-16 units, so it refuses all that needs a surrogate.
		// Invalid UTF-8 reads as U+FFFD.
		case r < 0x20, r >= 0x7f && (r <= 0x9f || r >= 0xd800 && r <= 0xf8ff || r >= 0xfff0):
			return false
		}
	}
	return validSegment(path[start:])
}

func validSegment(name string) bool { return name != "" && name != "." && name != ".." }
