package tests

import (
	"bytes"
	"crypto/sha1"
	"errors"
	"fmt"
	"maps"
	"os"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
)

const blockSize = 4096

func readFile(t *testing.T, file string) []byte {
	t.Helper()
	content, err := os.ReadFile(file)
	check(t, err)
	return content
}

// overwrite works in place, since a running server may have the file mapped.
func overwrite(t *testing.T, file string, at int, content []byte) {
	t.Helper()
	f, err := os.OpenFile(file, os.O_WRONLY, 0)
	check(t, err)
	_, err = f.WriteAt(content, int64(at))
	check(t, errors.Join(err, f.Sync(), f.Close()))
}

func flipBit(t *testing.T, file string, at int) {
	t.Helper()
	overwrite(t, file, at, []byte{readFile(t, file)[at] ^ 0x10})
}

// findInLog locates the data of a node from writeNodes, in any history of the server.
func findInLog(t *testing.T, s *testbed.Server, path string) (file string, at int) {
	t.Helper()
	for _, file := range dataFiles(t, s.DataDir, "log.") {
		if at := bytes.Index(readFile(t, file), []byte(dataOf(path))); at >= 0 {
			return file, at
		}
	}
	t.Fatalf("no log file of %v holds %s", s, path)
	return "", 0
}

// damageRecord flips a bit in the record that created a node.
func damageRecord(t *testing.T, s *testbed.Server, path string) (file string) {
	t.Helper()
	file, at := findInLog(t, s, path)
	flipBit(t, file, at)
	return file
}

// endOfRecords relies on the marker that ends an idle log: its last field is not zero.
func endOfRecords(t *testing.T, file string) int {
	t.Helper()
	return roundUp(len(bytes.TrimRight(readFile(t, file), "\x00")), 8)
}

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }

// filler gives what a lost block reads as.
type filler func(size int) string

func zeros(size int) string { return string(make([]byte, size)) }

// loseLastBlock overwrites the block with the last write, and the next if the log spills into it.
func loseLastBlock(t *testing.T, s *testbed.Server, lastPath string, fill filler) {
	t.Helper()
	file, at := findInLog(t, s, lastPath)
	from, to := at-at%blockSize, roundUp(endOfRecords(t, file), blockSize)
	overwrite(t, file, from, []byte(fill(to-from)))
}

// guardFiles returns a check that no file in the directories has come, gone or changed.
func guardFiles(t *testing.T, dirs ...string) (wantUnchanged func()) {
	t.Helper()
	survey := func() map[string]string {
		sums := map[string]string{}
		for _, dir := range dirs {
			for _, file := range dataFiles(t, dir, "") {
				sums[file] = fmt.Sprintf("%x", sha1.Sum(readFile(t, file)))
			}
		}
		return sums
	}
	before := survey()
	return func() {
		t.Helper()
		if after := survey(); !maps.Equal(after, before) {
			t.Errorf("the files changed from\n%v\nto\n%v", before, after)
		}
	}
}
