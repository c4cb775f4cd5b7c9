package tests

import (
	"path/filepath"
	"testing"
)

func TestBadBitInEitherStateRecordIsRepaired(t *testing.T) {
	t.Parallel()
	together(t, map[string]func(*testing.T){
		"standalone": func(t *testing.T) { damageStateRecordsInTurn(t, 1) },
		"member":     func(t *testing.T) { damageStateRecordsInTurn(t, 3) },
	})
}

// Each start depends on the file that the start before it had to repair.
func damageStateRecordsInTurn(t *testing.T, voters int) {
	c := startSettled(t, voters, nil)
	s, quorum := c.Servers[0], c.Servers[:voters/2+1]
	client := connect(t, s)
	client.writeNodes("/node", 10)
	want := client.userNodes()
	stopCleanly(t, c.Servers...)

	for round, name := range []string{"state", "state.copy", "state", "state.copy"} {
		file := filepath.Join(s.DataDir, "zabra", name)
		at := 32 // the accepted epoch
		if round >= 2 {
			at = len(readFile(t, file)) - 1 // the body
		}
		flipBit(t, file, at)
		printed := transcribe(t, s)
		launch(t, quorum...)
		wantNodes(t, want, s)
		printed.wantOwnData()
		stopCleanly(t, quorum...)
	}
}
