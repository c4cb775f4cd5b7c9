package apache

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func TestSealKeepsTheEpoch(t *testing.T) {
	d := At(t.TempDir())
	path := filepath.Join(d.Path(), AcceptedEpochFile)
	must(t, os.Mkdir(d.Path(), 0o700))
	must(t, os.WriteFile(path, []byte("7"), 0o600))
	if d.Sealed() {
		t.Error("it is sealed beforehand")
	}
	must(t, d.Seal())
	must(t, d.Seal())
	golden, err := os.ReadFile("testdata/seal")
	must(t, err)
	written, err := os.ReadFile(path)
	must(t, err)
	if accepted, _, err := d.Epochs(); accepted != 7 || !d.Sealed() || !bytes.Equal(written, golden) {
		t.Errorf("the file holds %q, and gives the epoch %d, %v", written, accepted, err)
	}
}
