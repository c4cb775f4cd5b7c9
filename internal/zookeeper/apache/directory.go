// Package apache reads the data directories of Apache ZooKeeper 3.4 to 3.9, and
// writes snapshots that those versions start from. Only Seal changes a file.
//
// What a crash leaves behind is normal: a torn last record, or a snapshot that
// was cut short. Anything else that could make the tree smaller than it was is
// an error that names the file.
package apache

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/zabra/zabra/wire"
)

// Subdirectory is where ZooKeeper keeps its files, under dataDir and dataLogDir.
const Subdirectory = "version-2"

const (
	snapshotPrefix = "snapshot."
	logPrefix      = "log."
)

// File is a snapshot or a log, and the zxid in its name.
type File struct {
	Path string
	Zxid wire.Zxid
}

// Directory lists one server's files, oldest first.
type Directory struct {
	Snapshots, Logs []File

	dataPath, logPath string
}

// List finds ZooKeeper's files. An empty logDir is dataDir. Missing directories hold none.
func List(dataDir, logDir string) (*Directory, error) {
	d := &Directory{
		dataPath: filepath.Join(dataDir, Subdirectory),
		logPath:  filepath.Join(cmp.Or(logDir, dataDir), Subdirectory),
	}
	var err error
	if d.Snapshots, err = listFiles(d.dataPath, snapshotPrefix); err != nil {
		return nil, err
	}
	if d.Logs, err = listFiles(d.logPath, logPrefix); err != nil {
		return nil, err
	}
	if d.logPath != d.dataPath && len(d.Logs) == 0 {
		if stray, _ := listFiles(d.dataPath, logPrefix); len(stray) > 0 {
			return nil, fmt.Errorf("%s is a ZooKeeper log outside the log directory %s: move it there, or correct dataLogDir", stray[0].Path, d.logPath)
		}
	}
	return d, nil
}

func listFiles(dir, prefix string) ([]File, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var files []File
	for _, entry := range entries {
		name, ok := strings.CutPrefix(entry.Name(), prefix)
		digits := strings.TrimSuffix(strings.TrimSuffix(name, gzipSuffix), snappySuffix)
		if zxid, err := strconv.ParseUint(digits, 16, 63); ok && err == nil {
			files = append(files, File{filepath.Join(dir, entry.Name()), wire.Zxid(zxid)})
		}
	}
	slices.SortStableFunc(files, func(a, b File) int { return cmp.Compare(a.Zxid, b.Zxid) })
	return files, nil
}

// Path is the directory of the snapshots.
func (d *Directory) Path() string { return d.dataPath }

// Empty reports whether there is neither a snapshot nor a log.
func (d *Directory) Empty() bool { return len(d.Snapshots)+len(d.Logs) == 0 }

// LastWrite is the zxid of the last transaction that the files show, or 0. It
// reads only the newest log, and neither purging nor a restart changes it.
func (d *Directory) LastWrite() (wire.Zxid, error) {
	var last wire.Zxid
	for _, s := range d.Snapshots {
		if !opensEpoch(s.Zxid) {
			last = s.Zxid
		}
	}
	for _, log := range slices.Backward(d.Logs) {
		var logged wire.Zxid
		if err := readLog(log, func(record logRecord) error { logged = max(logged, record.zxid); return nil }); err != nil {
			return 0, err
		}
		if logged != 0 {
			return max(last, logged), nil
		}
	}
	return last, nil
}

// opensEpoch reports whether z is the mark that a new leader sets, which names no transaction.
func opensEpoch(z wire.Zxid) bool { return z.Counter() == 0 }

// Epochs reads an ensemble member's two epochs. A standalone server has neither.
func (d *Directory) Epochs() (accepted, current wire.Epoch, err error) {
	if accepted, err = d.epoch(AcceptedEpochFile); err != nil {
		return 0, 0, err
	}
	current, err = d.epoch(CurrentEpochFile)
	return max(accepted, current), current, err
}

func (d *Directory) epoch(name string) (wire.Epoch, error) {
	path := filepath.Join(d.dataPath, name)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	epoch, err := strconv.ParseUint(strings.TrimSpace(strings.TrimPrefix(string(text), sealPrefix)), 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%s does not hold an epoch: %.20q", path, text)
	}
	return wire.Epoch(epoch), nil
}
