package past

import "strings"

// pathSet is paths whose memory is counted.
type pathSet struct {
	paths  map[string]struct{}
	memory *account
}

func newPathSet(memory *account) pathSet { return pathSet{map[string]struct{}{}, memory} }

func (s *pathSet) has(path string) bool {
	_, found := s.paths[path]
	return found
}

// set borrows the path.
func (s *pathSet) set(path string, member bool) {
	switch was := s.has(path); {
	case member && !was:
		s.paths[strings.Clone(path)] = struct{}{}
		s.memory.hold(pathCost + rounded(len(path)))
	case was && !member:
		delete(s.paths, path)
		s.memory.hold(-pathCost - rounded(len(path)))
	}
}

func (s *pathSet) discard() {
	for path := range s.paths {
		s.set(path, false)
	}
}
