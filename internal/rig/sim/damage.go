package sim

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/zabra/zabra/internal/vfs"
)

// blockSize is smaller than a real block, as the files here are smaller than real ones.
const blockSize = 128

// mayLose keeps within what the design promises to survive unaided: one loss at
// a time, of a member that the others remember.
func (t *storm) mayLose(s *server) bool {
	return t.losesDisks && !t.over && !slices.ContainsFunc(t.servers, func(other *server) bool {
		return other.lost || other != s && (other.core == nil || !slices.Contains(other.core.Status().Roster, s.id))
	})
}

func (t *storm) loseDisk(s *server) {
	switch n := t.random.IntN(5); {
	case n < 2:
		t.restartCleanly(s, func() {
			if t.mayLose(s) {
				s.damage(s.disk.Files())
			}
		})
	case !t.mayLose(s):
	case n < 3:
		s.rot()
	default:
		s.wipe()
		t.after(t.downtime(), s.start)
		if leader := t.leader(); leader != nil && t.chance(0.5) { // perhaps the only other copy
			leader.kill()
			t.after(t.about(2*time.Second), leader.start)
		}
	}
}

func (s *server) wipe() {
	s.cutPower()
	s.disk, s.lost, s.rotten = vfs.NewMem(s.world.random.Uint64()), true, false
	s.maxLevel = max(s.maxLevel, s.announced) // A level that its data raised is not forgotten with it.
	s.world.tally["wiped disks"]++
}

func (s *server) filesNamed(prefix string) []string {
	return slices.DeleteFunc(s.disk.Files(), func(path string) bool { return !strings.Contains(path, "/"+prefix) })
}

// segments returns the log's files, oldest first within each history.
func (s *server) segments() []string { return s.filesNamed("log.") }

// rot damages a running member. It spares the end of the log, where what was
// written since the last witness can be lost unnoticed.
func (s *server) rot() {
	old := s.segments()
	old = old[:max(0, len(old)-2)]
	if s.damage(slices.Concat(old, s.filesNamed("snapshot."), s.filesNamed("state"), s.filesNamed("witness"))) {
		s.rotten = true
		s.world.tally["damaged while running"]++
	}
}

// damage harms one of some files, in one of the ways that disks do.
func (s *server) damage(files []string) (done bool) {
	w := s.world
	path := pick(w, files...)
	data, err := vfs.ReadFile(s.disk, path)
	if err != nil || len(data) == 0 {
		return false
	}
	// Half of the time it hits the last bytes written, which little else vouches for.
	offset := int64(pick(w, w.random.IntN(len(data)), max(0, len(bytes.TrimRight(data, "\x00"))-1)))
	block := offset &^ (blockSize - 1)
	harm := pick(w, "flipped bytes", "zeroed blocks", "blocks of noise", "misdirected blocks", "unreadable blocks")
	switch harm {
	case "flipped bytes":
		s.disk.Flip(path, offset)
	case "zeroed blocks":
		s.disk.Overwrite(path, block, make([]byte, blockSize))
	case "blocks of noise":
		noise := make([]byte, blockSize)
		for i := range noise {
			noise[i] = byte(w.random.Uint32())
		}
		s.disk.Overwrite(path, block, noise)
	case "misdirected blocks":
		other, _ := vfs.ReadFile(s.disk, pick(w, append(s.segments(), path)...))
		other = append(other, make([]byte, blockSize)...)
		s.disk.Overwrite(path, block, other[w.random.IntN(len(other)/blockSize)*blockSize:][:blockSize])
	default:
		s.disk.Spoil(path, offset)
	}
	w.logf("%s: %s at %d on server %d", harm, path, offset, s.id)
	s.lost = true
	w.tally[harm]++
	return true
}
