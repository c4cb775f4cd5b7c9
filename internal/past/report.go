package past

import (
	"cmp"
	"slices"

	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// Tally counts the steps or the nodes of one kind, and names the first few.
type Tally struct {
	What  string   `json:"what"`
	Count int      `json:"count"`
	Paths []string `json:"paths"`
}

// Report is what an undo would do, or has done.
type Report struct {
	At         string  `json:"at"`
	Now        string  `json:"before"` // the moment to undo the undo to
	Changes    []Tally `json:"changes"`
	Left       []Tally `json:"left"`
	Ephemerals int     `json:"ephemerals"`
	Reach      Reach   `json:"reach"`
}

var (
	stepNames = map[tree.EffectKind]string{
		tree.Create: "create", tree.Delete: "delete", tree.SetData: "set the data of", tree.SetACL: "set the ACL of", tree.SetCreated: "raise the counter of",
	}
	verdictNames = map[wire.Code]string{
		wire.ErrQuotaExceeded: "a quota is full", wire.ErrSystem: "the disk or the memory is full", wire.ErrNoChildrenForEphemerals: HeldByEphemeral,
		wire.ErrNoNode: "it or its parent is missing", wire.ErrNotEmpty: "it has children",
	}
)

// Report takes the verdicts on the steps, or none if they have not been taken. It names so many paths of each kind.
func (p *Plan) Report(verdicts []wire.Code, named int) *Report {
	r := &Report{At: p.At.String(), Now: p.Now.String(), Changes: []Tally{}, Left: []Tally{}, Ephemerals: p.Ephemerals, Reach: p.Reach}
	count := func(tallies *[]Tally, what, path string) {
		i := slices.IndexFunc(*tallies, func(t Tally) bool { return t.What == what })
		if i < 0 {
			i, *tallies = len(*tallies), append(*tallies, Tally{What: what})
		}
		t := &(*tallies)[i]
		if t.Count++; t.Count <= named {
			t.Paths = append(t.Paths, path)
		}
	}
	for _, left := range p.Left {
		count(&r.Left, left.Difference, left.Path)
	}
	for i := range p.Steps {
		if step := &p.Steps[i]; verdicts == nil || verdicts[i] == wire.OK {
			count(&r.Changes, stepNames[step.Kind], step.Path)
		} else {
			count(&r.Left, cmp.Or(verdictNames[verdicts[i]], Meanwhile), step.Path)
		}
	}
	return r
}
