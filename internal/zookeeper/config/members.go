package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/zabra/zabra/internal/textfile"
	"github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/wire"
)

// settleMembers finds the membership, and this server's place in it.
func (l *loader) settleMembers() error {
	e := &l.Ensemble
	members, err := l.readMembers()
	if err != nil {
		return err
	}
	voters := len(members.Voters())
	if e.MinVoters = 1; l.standaloneEnabled {
		e.MinVoters = 2
	}
	replicated := voters >= e.MinVoters
	switch {
	case voters == 0 && !l.standaloneEnabled:
		return errors.New("standaloneEnabled is false, but there is no server line")
	case !replicated && len(members.Members) > voters:
		return errors.New("observers need an ensemble: list a second voter, or set standaloneEnabled=false")
	}
	if err := l.readID(replicated); err != nil {
		return err
	}
	self, listed := members.Find(e.ID)
	if !replicated {
		return l.takeClientAddr(self)
	}
	if !listed {
		return fmt.Errorf("myid is %d, but there is no server.%[1]d line", e.ID)
	}
	e.Members = members
	l.showMembers()
	if l.peerType != "" && l.peerType != self.Role() {
		l.warn("peerType is ignored: server.%d gives the role %s", e.ID, self.Role())
	}
	l.show("peerType", self.Role())
	return l.takeClientAddr(self)
}

func (l *loader) readMembers() (member.Config, error) {
	lines := map[string]string{}
	l.ownsMembers = l.File != ""
	for name, s := range l.given {
		if member.IsKey(name) {
			lines[name] = s.Value
		}
		if (member.IsKey(name) || name == "dynamicConfigFile") && s.Source != FromFile {
			l.ownsMembers = false
		}
	}
	if l.dynamicFile == "" {
		return member.Parse(lines)
	}
	if len(lines) > 0 {
		return member.Config{}, fmt.Errorf("dynamicConfigFile is set, so %q belongs in that file", slices.Min(slices.Collect(maps.Keys(lines))))
	}
	members, err := readDynamicFile(l.dynamicFile)
	if err != nil {
		return members, fmt.Errorf("dynamicConfigFile: %w", err)
	}
	return members, nil
}

// readDynamicFile reads a membership, whose version is the end of the file's name.
func readDynamicFile(path string) (member.Config, error) {
	lines, err := readProperties(path)
	if err != nil {
		return member.Config{}, err
	}
	members, err := member.Parse(lines)
	if err != nil {
		return members, fmt.Errorf("%s: %w", path, err)
	}
	if len(members.Members) == 0 {
		return members, fmt.Errorf("%s has no server line", path)
	}
	if version, err := strconv.ParseUint(strings.TrimPrefix(filepath.Ext(path), "."), 16, 63); err == nil {
		members.Version = wire.Zxid(version)
	}
	return members, nil
}

func (l *loader) readID(required bool) error {
	e := &l.Ensemble
	path := filepath.Join(l.Storage.DataDir, "myid")
	text, err := textfile.Read(path)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && l.has("zabra.myid"):
		return nil
	case missing && required:
		return fmt.Errorf("%s is missing: a member of an ensemble needs its id there, or in zabra.myid", path)
	case missing:
		e.ID = 1
		return nil
	case err != nil:
		return err
	}
	line, _, _ := strings.Cut(strings.TrimSpace(string(text)), "\n")
	id, err := member.ParseID(line)
	if err != nil && !required {
		// Debian's ZooKeeper package installs a myid that holds instructions.
		l.warn("%s is ignored on a standalone server: %v", path, err)
		e.ID = cmp.Or(e.ID, 1)
		return nil
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if l.has("zabra.myid") && id != e.ID {
		return fmt.Errorf("zabra.myid is %d, but %s says that this directory belongs to server %d", e.ID, path, id)
	}
	e.ID = id
	l.shown["zabra.myid"] = Setting{"zabra.myid", fmt.Sprint(id), FromFile}
	return nil
}

func (l *loader) showMembers() {
	members := l.Ensemble.Members
	for _, line := range members.Lines() {
		name, value, _ := strings.Cut(line, "=")
		l.show(name, value)
		if l.dynamicFile != "" {
			l.shown[name] = Setting{name, value, FromFile}
		}
	}
	owners := map[byte]wire.ServerID{}
	for _, m := range members.Members {
		if other, taken := owners[byte(m.ID)]; taken {
			l.warn("server.%d and server.%d may hand out the same session ids: keep ids from 0 to 255", other, m.ID)
		}
		owners[byte(m.ID)] = m.ID
	}
}
