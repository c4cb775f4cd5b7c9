package apache

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/wire"
)

// The files of an ensemble member's epochs.
const (
	AcceptedEpochFile = "acceptedEpoch"
	CurrentEpochFile  = "currentEpoch"
)

// sealPrefix and the number take the place of the accepted epoch. ZooKeeper exits on reading them, and prints them.
const sealPrefix = "Zabra has voted in this server's place, so these files lack answered writes: go back with zabractl export. The accepted epoch was "

// At names a data directory for Seal and Sealed, and lists nothing.
func At(dataDir string) *Directory { return &Directory{dataPath: filepath.Join(dataDir, Subdirectory)} }

// Sealed reports whether Seal has been called.
func (d *Directory) Sealed() bool {
	text, _ := os.ReadFile(filepath.Join(d.dataPath, AcceptedEpochFile)) // Epochs reports an unreadable file.
	return strings.HasPrefix(string(text), sealPrefix)
}

// Seal durably keeps ZooKeeper from starting on the directory, which it makes if there is none.
func (d *Directory) Seal() error {
	if d.Sealed() {
		return nil
	}
	accepted, err := d.epoch(AcceptedEpochFile)
	if err != nil {
		return err
	}
	if err := vfs.OS().MkdirAll(d.dataPath); err != nil {
		return err
	}
	return vfs.ReplaceFile(vfs.OS(), filepath.Join(d.dataPath, AcceptedEpochFile), sealText(accepted))
}

func sealText(accepted wire.Epoch) []byte { return fmt.Appendf(nil, "%s%d", sealPrefix, accepted) }
