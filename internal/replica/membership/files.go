package membership

import (
	"fmt"

	"github.com/zabra/zabra/internal/zookeeper/member"
)

// Recall compares File with what was remembered of it. Call it before Load.
func (t *Tracker) Recall(files Files) {
	t.files = files
	if !t.Dynamic() {
		return
	}
	t.edit = files.EditIn(t.File)
	if len(files.Given.Members) == 0 {
		t.files.Given = t.File
	}
}

// Files returns what is to be remembered.
func (t *Tracker) Files() Files { return t.files }

// Rewriting notes a membership that is being written to the files. One without
// a version, or without this member, never is.
func (t *Tracker) Rewriting(config member.Config) {
	if _, listed := config.Find(t.ID); listed && t.Dynamic() && config.Version != 0 {
		t.files.Rewritten = config
	}
}

// EditPending reports whether the file holds an edit that is not yet settled.
func (t *Tracker) EditPending() bool { return t.edit != nil }

// Edited returns the committed membership with the pending edit made.
func (t *Tracker) Edited() member.Config { return t.edit.ApplyTo(t.Committed()) }

// SettleEdit ends the pending edit, if the committed membership shows it.
func (t *Tracker) SettleEdit() (settled bool) {
	if !t.InData() || !sameLines(t.Edited(), t.Committed()) {
		return false
	}
	t.edit, t.files = nil, Files{Given: t.File}
	t.redial()
	return true
}

// CheckEdited says why an edited membership may not follow the committed one.
func (t *Tracker) CheckEdited(next member.Config, minVoters int) error {
	if voters := len(next.Voters()); voters < min(minVoters, len(t.voters)) {
		return fmt.Errorf("it leaves too few voters: %d, where %d are needed (1 with standaloneEnabled=false)", voters, minVoters)
	}
	_, err := member.ParseText(next.Text())
	return err
}

// FileIsStale reports whether the data overrules a file that nobody has edited.
func (t *Tracker) FileIsStale() bool {
	latest := t.Latest()
	return t.edit == nil && !sameLines(withKnownHosts(t.File, latest), withKnownHosts(latest, t.File))
}
