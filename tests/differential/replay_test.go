package differential

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
)

func TestSavedCases(t *testing.T) { replayCases(t, testbed.Zabra) }

func replayCases(t *testing.T, kind testbed.Kind) {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	addr := startServer(t, kind, 1)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			s, want, err := parseCase(string(text))
			if err != nil {
				t.Fatal(err)
			}
			got, err := play(addr, s)
			if err != nil {
				t.Fatal(err)
			}
			if difference := firstDifference(got.lines, want); difference != "" {
				t.Error(difference)
			}
		})
	}
}
