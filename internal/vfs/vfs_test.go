package vfs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func TestBothFileSystemsBehaveAlike(t *testing.T) {
	for name, disk := range map[string]FS{"os": OS(), "mem": NewMem(1)} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "a", "b")
			if _, err := disk.List(dir); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("listing a missing directory: %v", err)
			}
			check(disk.MkdirAll(dir))
			check(disk.MkdirAll(dir))

			lock := must(disk.Lock(dir))
			if _, err := disk.Lock(dir); !errors.Is(err, ErrLocked) || !strings.Contains(err.Error(), dir) {
				t.Errorf("second lock: %v", err)
			}
			check(lock.Close())
			check(must(disk.Lock(dir)).Close())

			const size = 100_000
			f := must(disk.Create(filepath.Join(dir, "x")))
			check(f.Allocate(size))
			m := must(f.Map(size))
			body := bytes.Repeat([]byte("z"), 50_000)
			check(m.Store(5000, []byte("head"), body))
			check(m.Sync(5000, 55_004))
			m.Release(0, 55_004)
			check(disk.Rename(filepath.Join(dir, "x"), filepath.Join(dir, "y")))
			want := slices.Concat(make([]byte, 5000), []byte("head"), body, make([]byte, size-55_004))
			if !bytes.Equal(must(ReadFile(disk, filepath.Join(dir, "y"))), want) {
				t.Error("a read does not see what was stored")
			}
			if n, err := f.ReadAt(make([]byte, 10), size-4); n != 4 || !errors.Is(err, io.EOF) {
				t.Errorf("read across the end: %d, %v", n, err)
			}
			check(errors.Join(m.Close(), f.Close()))

			check(ReplaceFile(disk, filepath.Join(dir, "w"), []byte("new")))
			if names := must(disk.List(dir)); !slices.Equal(names, []string{"w", "y"}) {
				t.Errorf("names = %q", names)
			}
			check(disk.Remove(dir))
			check(disk.Remove(dir))
			if _, err := disk.Open(filepath.Join(dir, "w")); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("opening a removed file: %v", err)
			}
		})
	}
}

func TestOnlyTheOwnerHasAccess(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("no permission bits")
	}
	dir := filepath.Join(t.TempDir(), "data")
	check(OS().MkdirAll(dir))
	check(ReplaceFile(OS(), filepath.Join(dir, "f"), nil))
	for _, path := range []string{dir, filepath.Join(dir, "f")} {
		if mode := must(os.Stat(path)).Mode(); mode&0o077 != 0 {
			t.Errorf("%s has mode %v", path, mode)
		}
	}
}

// A store past the end of the file raises the same SIGBUS as a full disk does.
func TestAFaultIsAnError(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a mapped file cannot be shortened")
	}
	path := filepath.Join(t.TempDir(), "f")
	f := must(OS().Create(path))
	defer f.Close()
	check(f.Allocate(1 << 20))
	m := must(f.Map(1 << 20))
	defer m.Close()
	check(os.Truncate(path, 0))
	if err := m.Store(1<<16, nil, []byte{1}); !errors.Is(err, errFault) || !strings.Contains(err.Error(), path) {
		t.Errorf("storing past the end: %v", err)
	}
}

func TestStoresOfAnySizeSpareWhatCameBefore(t *testing.T) {
	const size = 3<<20 + 8
	path := filepath.Join(t.TempDir(), "f")
	f := must(OS().Create(path))
	defer f.Close()
	check(f.Allocate(size))
	m := must(f.Map(size))
	defer m.Close()
	var want []byte
	for i := 0; len(want) < size; i++ {
		body := bytes.Repeat([]byte{byte(i + 1)}, min([]int{7, populateFrom, 100, 70_001, 3 * largestFolio}[i%5], size-len(want)))
		if len(body) == 100 {
			must(f.WriteAt(body, int64(len(want))))
		} else {
			check(m.Store(int64(len(want)), nil, body))
		}
		want = append(want, body...)
	}
	if !bytes.Equal(must(ReadFile(OS(), path)), want) {
		t.Error("wrong contents")
	}
}

func TestFillWithZerosKeepsTheContents(t *testing.T) {
	disk := NewMem(1)
	f := must(disk.Create("f"))
	must(f.WriteAt([]byte("abc"), 0))
	check(fillWithZeros(f, 70_000))
	if !bytes.Equal(must(ReadFile(disk, "f")), append([]byte("abc"), make([]byte, 69_997)...)) {
		t.Error("wrong contents")
	}
}

// afterCrash describes what is left of two unflushed sectors and two unflushed names.
func afterCrash(seed uint64) string {
	disk := NewMem(seed)
	check(ReplaceFile(disk, "f", bytes.Repeat([]byte("-"), 2*memSector)))
	must(must(disk.Edit("f")).WriteAt(bytes.Repeat([]byte("x"), 2*memSector), 0))
	must(disk.Create("g"))
	must(disk.Create("h"))
	disk.Crash()
	return fmt.Sprint(string(must(ReadFile(disk, "f"))), disk.Files())
}

func TestACrashKeepsAnySubsetOfWhatWasNotFlushed(t *testing.T) {
	outcomes := map[string]bool{}
	for seed := range uint64(500) {
		outcome := afterCrash(seed)
		if again := afterCrash(seed); again != outcome {
			t.Fatalf("seed %d gave %s and then %s", seed, outcome, again)
		}
		outcomes[outcome] = true
	}
	if len(outcomes) != 16 {
		t.Errorf("%d outcomes, want 16: %v", len(outcomes), outcomes)
	}
}

func TestReplaceFileIsAtomic(t *testing.T) {
	old, replacement := strings.Repeat("o", 200), strings.Repeat("n", 300)
	for seed := range uint64(600) {
		disk := NewMem(seed)
		check(ReplaceFile(disk, "f", []byte(old)))
		disk.HaltAfter(int(seed % 6))
		err := ReplaceFile(disk, "f", []byte(replacement))
		disk.Crash()
		if got := string(must(ReadFile(disk, "f"))); got != replacement && (got != old || err == nil) {
			t.Fatalf("seed %d: %q after %v", seed, got, err)
		}
	}
}

func TestKillKeepsTheCacheAndVoidsHandles(t *testing.T) {
	disk := NewMem(1)
	must(disk.Lock("/"))
	f := must(disk.Create("f"))
	must(f.WriteAt([]byte("x"), 0))
	disk.Kill()
	must(disk.Lock("/"))
	if got := string(must(ReadFile(disk, "f"))); got != "x" {
		t.Errorf("contents = %q", got)
	}
	if err := f.Sync(); !errors.Is(err, ErrHalted) {
		t.Errorf("old handle: %v", err)
	}
}

func TestRetryingAFailedSyncProvesNothing(t *testing.T) {
	disk, data := NewMem(1), bytes.Repeat([]byte("x"), 64*memSector)
	f := must(disk.Create("f"))
	must(f.WriteAt(data, 0))
	disk.FailAfter(0, syscall.EIO)
	if err := f.Sync(); !errors.Is(err, syscall.EIO) {
		t.Fatal(err)
	}
	check(f.Sync())
	if !bytes.Equal(must(ReadFile(disk, "f")), data) {
		t.Error("the cache should still have the data")
	}
	f.DropCache()
	if bytes.Equal(must(ReadFile(disk, "f")), data) {
		t.Error("the disk should not")
	}
}

func TestAFullDisk(t *testing.T) {
	disk := NewMem(1)
	disk.SetCapacity(100)
	f, g := must(disk.Create("f")), must(disk.Create("g"))
	check(f.Allocate(80))
	must(f.WriteAt(make([]byte, 80), 0))
	if err := g.Allocate(21); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("past the capacity: %v", err)
	}
	check(disk.Remove("f"))
	check(g.Allocate(100))
}
