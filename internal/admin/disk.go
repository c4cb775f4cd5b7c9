package admin

import (
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/zabra/zabra/internal/vfs"
)

const diskCheckInterval = time.Minute

// storeSubdirectory holds Zabra's files under dataDir and dataLogDir.
const storeSubdirectory = "zabra"

func (m *Monitor) dataPath() string {
	return filepath.Join(m.server.Config.Storage.DataDir, storeSubdirectory)
}

func (m *Monitor) logPath() string {
	return filepath.Join(m.server.Config.Storage.LogDir, storeSubdirectory)
}

func (m *Monitor) directories() []string { return slices.Compact([]string{m.dataPath(), m.logPath()}) }

func freeBytes(dir string) (free int64, known bool) {
	space, err := vfs.SpaceOf(vfs.OS(), dir)
	return space.Free, err == nil
}

// watchDisks warns while there is time to act.
func (m *Monitor) watchDisks() {
	ticker := time.NewTicker(diskCheckInterval)
	defer ticker.Stop()
	for {
		threshold := m.server.Config.Storage.LowDisk
		for _, dir := range m.directories() {
			if free, known := freeBytes(dir); known && free < threshold {
				m.server.Logger.Warn("the disk is nearly full", "dir", dir, "free", free, "threshold", threshold)
			}
		}
		select {
		case <-m.stop:
			return
		case <-ticker.C:
		}
	}
}

// directorySize passes over files that are purged while it walks.
func directorySize(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}
