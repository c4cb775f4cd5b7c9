package vfs

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
)

func describeTree(fs FS, dir string) (text string) {
	names, err := fs.List(dir)
	text = fmt.Sprint(names, err == nil)
	for _, name := range names {
		if name == "sub" {
			text += describeTree(fs, filepath.Join(dir, name))
		} else {
			data, err := ReadFile(fs, filepath.Join(dir, name))
			text += fmt.Sprint(" ", len(data), crc32.ChecksumIEEE(data), err)
		}
	}
	return text
}

func changeAtRandom(fs FS, dir string, random *rand.Rand) error {
	parent := filepath.Join(dir, []string{"", "sub", "sub/sub"}[random.IntN(3)])
	path, other := filepath.Join(parent, fmt.Sprint(random.IntN(2))), filepath.Join(parent, fmt.Sprint(random.IntN(2)))
	open := fs.Edit
	switch random.IntN(12) {
	case 0, 1:
		return fs.MkdirAll(parent)
	case 2:
		return fs.Remove(path)
	case 3:
		return fs.Remove(filepath.Join(parent, "sub"))
	case 4:
		return fs.Rename(path, other)
	case 5, 6:
		open = fs.Create
	}
	f, err := open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	data := make([]byte, 1+random.IntN(2*rehearsedBlock))
	_, _ = rand.NewChaCha8([32]byte{byte(len(data))}).Read(data)
	_, err = f.WriteAt(data, random.Int64N(2*rehearsedBlock))
	return err
}

// quickFS is the real one without its slowest call.
type quickFS struct{ FS }

func (quickFS) MkdirAll(dir string) error { return os.MkdirAll(dir, dirMode) }

func TestRehearsalActsAsTheDiskAndLeavesItAlone(t *testing.T) {
	for seed := range uint64(5) {
		disk, changed, kept := quickFS{OS()}, t.TempDir(), t.TempDir()
		one, same := rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, 0))
		for range 40 {
			_, _ = changeAtRandom(disk, changed, one), changeAtRandom(disk, kept, same)
		}
		rehearsal, before := NewRehearsal(), describeTree(disk, kept)
		for step := range 60 {
			wantErr, err := changeAtRandom(disk, changed, one), changeAtRandom(rehearsal, kept, same)
			if got, want := describeTree(rehearsal, kept), describeTree(disk, changed); got != want || (err == nil) != (wantErr == nil) {
				t.Fatalf("seed %d, step %d: got %v, %s\nwant %v, %s", seed, step, err, got, wantErr, want)
			}
		}
		if after := describeTree(disk, kept); after != before {
			t.Fatalf("the disk has changed from %s to %s", before, after)
		}
	}
}
