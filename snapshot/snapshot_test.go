package snapshot

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/zabra/zabra/internal/vfs"
)

var (
	codec  = NewCodec(0)
	pieces = []string{"", strings.Repeat("a", 1<<20), "one", strings.Repeat("two ", 40)}
)

func write(tb testing.TB, codec *Codec, pieces ...string) []byte {
	var out bytes.Buffer
	w, err := NewWriter(&out, codec, 5)
	for _, piece := range pieces {
		err = errors.Join(err, w.WritePiece([]byte(piece)))
	}
	info, finishErr := w.Finish(9)
	if err != nil || finishErr != nil || info != (Info{5, 9, int64(out.Len())}) {
		tb.Fatal(info, err, finishErr)
	}
	return out.Bytes()
}

func load(in io.Reader, workers int) (pieces []string, info Info, err error) {
	var mu sync.Mutex
	info, err = Load(in, "name", codec, workers, func(piece []byte) error {
		mu.Lock()
		defer mu.Unlock()
		pieces = append(pieces, string(piece))
		return nil
	})
	slices.Sort(pieces)
	return pieces, info, err
}

func TestRoundTripReadsNoFurtherThanTheEnd(t *testing.T) {
	data := write(t, codec, pieces...)
	for _, workers := range []int{1, 4} {
		in := bytes.NewBuffer(append(slices.Clone(data), "more"...))
		got, info, err := load(iotest.HalfReader(in), workers)
		if err != nil || !slices.Equal(got, pieces) || info != (Info{5, 9, int64(len(data))}) || in.String() != "more" {
			t.Errorf("%d workers: %d pieces, %v, %v, %d bytes left", workers, len(got), info, err, in.Len())
		}
	}
}

func TestAHigherLevelIsSmaller(t *testing.T) {
	var text strings.Builder
	for random := rand.New(rand.NewPCG(1, 1)); text.Len() < 100_000; {
		fmt.Fprintf(&text, "/services/%x/instance ", random.IntN(300)*0x9e3779b1)
	}
	fast, small := write(t, codec, text.String()), write(t, NewCodec(9), text.String())
	if got, _, err := load(bytes.NewReader(small), 1); len(small) >= len(fast) || err != nil || got[0] != text.String() {
		t.Errorf("%d bytes against %d, %v", len(small), len(fast), err)
	}
}

func expectDamage(t *testing.T, what string, data []byte, at int) {
	t.Helper()
	_, verifyErr := Verify(bytes.NewReader(data), "name")
	_, _, loadErr := load(bytes.NewReader(data), 2)
	for _, err := range []error{verifyErr, loadErr} {
		if damage, ok := errors.AsType[*vfs.CorruptionError](err); !ok || damage.File != "name" || damage.Offset > int64(at) || damage.Offset < int64(at-60) {
			t.Fatalf("%s at %d: %v", what, at, err)
		}
	}
}

func TestEveryFlipAndCutIsReported(t *testing.T) {
	data := write(t, codec, pieces[2:]...)
	for i := range data {
		expectDamage(t, "cut", data[:i], i)
		for bit := range 8 {
			flipped := slices.Clone(data)
			flipped[i] ^= 1 << bit
			expectDamage(t, "flip", flipped, i)
		}
	}
}

func TestFramesCannotBeRearranged(t *testing.T) {
	data, other := write(t, codec, "one", "two"), write(t, codec, "uno", "dos")
	second := len(data) / 2
	head, one, two, end := data[:headerSize], data[headerSize:second], data[second:len(data)-headerSize], data[len(data)-headerSize:]
	expectDamage(t, "dropped", slices.Concat(head, one, end), second)
	expectDamage(t, "swapped", slices.Concat(head, two, one, end), headerSize)
	expectDamage(t, "mixed", slices.Concat(head, one, other[second:]), second)
}

func TestErrorsKeepTheirKind(t *testing.T) {
	data := write(t, codec, "one")
	_, _, err := load(io.MultiReader(bytes.NewReader(data[:50]), iotest.ErrReader(syscall.EIO)), 2)
	if !errors.Is(err, syscall.EIO) || vfs.IsCorruption(err) {
		t.Errorf("a failed read: %v", err)
	}
	_, err = Load(bytes.NewReader(data), "name", codec, 2, func([]byte) error { return errors.New("nonsense") })
	if !vfs.IsCorruption(err) || !strings.Contains(err.Error(), "offset 24: nonsense") {
		t.Errorf("a refused piece: %v", err)
	}
	data[8]++
	if _, err = Verify(bytes.NewReader(reseal(data)), "name"); err == nil || vfs.IsCorruption(err) || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("a later format: %v", err)
	}
}

// reseal makes the checksums right, so that the fuzzer gets past them.
func reseal(data []byte) []byte {
	data = slices.Clone(data)
	var sums chain
	for rest, first := data, true; len(rest) >= headerSize; first = false {
		size := 0
		if !first {
			size = min(int(le.Uint32(rest)), len(rest)-headerSize)
		}
		if size > 0 {
			le.PutUint64(rest[8:], uint64(crc32.Checksum(rest[headerSize:][:size], castagnoli)))
		}
		le.PutUint32(rest[checkedSize:], sums.add(rest))
		rest = rest[headerSize+size:]
	}
	return data
}

func FuzzLoad(f *testing.F) {
	f.Add(write(f, codec))
	f.Add(write(f, codec, pieces[2:]...))
	f.Add(write(f, codec, "", strings.Repeat("the quick brown fox jumps over the lazy dog, ", 5)+fmt.Sprint(castagnoli[:40])))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, data := range [][]byte{data, reseal(data)} {
			verified, verifyErr := Verify(bytes.NewReader(data), "name")
			loaded, err := Load(bytes.NewReader(data), "name", codec, 1, func([]byte) error { return nil })
			if err == nil && (verifyErr != nil || verified != loaded || loaded.Start < 0 || loaded.Size > int64(len(data))) {
				t.Fatalf("Load gave %v, and Verify %v and %v", loaded, verified, verifyErr)
			}
		}
	})
}
