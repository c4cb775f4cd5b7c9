package config

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/magiconair/properties"
	"github.com/natefinch/atomic"

	"github.com/zabra/zabra/internal/textfile"
	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/internal/zookeeper/member"
)

// SaveMembers keeps the config files current, as ZooKeeper does when reconfig is
// on: it writes <zoo.cfg>.dynamic.<version>, and then points zoo.cfg at it. Each
// step is atomic, and the rest of zoo.cfg stays as it is. Calls must not overlap.
//
// An error deserves only a warning, since the data directory holds the
// membership that counts: the config directory may well be read-only.
//
// It does nothing without reconfig, if the membership did not come from the
// files, or if members leaves this server out, which could not start from them.
func (c *Config) SaveMembers(members member.Config) error {
	self, listed := members.Find(c.Ensemble.ID)
	if !c.Ensemble.Reconfig || !c.ownsMembers || !listed || members.Version == 0 {
		return nil
	}
	if err := c.save(members, self); err != nil {
		return fmt.Errorf("cannot keep dynamicConfigFile current: %w", err)
	}
	return nil
}

func (c *Config) save(members member.Config, self member.Member) error {
	static, err := filepath.Abs(c.File)
	if err != nil {
		return err
	}
	dynamic := fmt.Sprintf("%s.dynamic.%x", static, uint64(members.Version))
	// Replacing a link would cut it from the file that its owner edits.
	target, err := filepath.EvalSymlinks(static)
	if err != nil {
		return err
	}
	info, err := os.Stat(target)
	if err != nil {
		return err
	}
	old, err := textfile.Read(target)
	if err != nil {
		return err
	}
	values, err := parseProperties(old)
	if err != nil {
		return err
	}
	oldDynamic := strings.TrimSpace(values["dynamicConfigFile"])
	if saved, err := readDynamicFile(oldDynamic); err == nil && saved.Text() == members.Text() {
		return nil
	}
	text, err := c.repoint(old, dynamic, self)
	if err != nil {
		return err
	}
	if oldDynamic == "" {
		if err := replaceFile(static+".bak", old, info.Mode()); err != nil {
			return err
		}
	}
	lines := slices.Sorted(slices.Values(members.Lines()))
	if err := replaceFile(dynamic, []byte(strings.Join(lines, "\n")), info.Mode()); err != nil {
		return err
	}
	return replaceFile(target, text, info.Mode())
}

// repoint returns the text of zoo.cfg with the given dynamicConfigFile, and
// without the keys that the dynamic file now settles.
func (c *Config) repoint(old []byte, dynamic string, self member.Member) ([]byte, error) {
	var text bytes.Buffer
	kept := map[string]bool{}
	for _, entry := range entries(old) {
		values, err := parseProperties(entry)
		if err != nil {
			return nil, err
		}
		name := "" // of a comment or a blank line
		for name = range values {
		}
		if !supersedes(self, name) {
			kept[name] = true
			text.Write(entry)
		}
	}
	added := properties.NewProperties()
	added.DisableExpansion, added.WriteSeparator = true, "="
	// A line that loses its client part must not take the client port with it.
	if host, port, err := net.SplitHostPort(c.Clients.Addr); err == nil && self.ClientPort == 0 && c.Clients.AddrFromMembers && !kept["clientPort"] {
		added.MustSet("clientPort", port)
		added.MustSet("clientPortAddress", host)
	}
	added.MustSet("dynamicConfigFile", dynamic)
	_, err := added.Write(&text, properties.ISO_8859_1)
	return text.Bytes(), err
}

func supersedes(self member.Member, name string) bool {
	switch name {
	case "dynamicConfigFile", "peerType":
		return true
	case "clientPort":
		return self.ClientPort != 0
	case "clientPortAddress":
		// Beside a wildcard it still narrows where the server listens.
		return self.ClientPort != 0 && !member.IsWildcard(self.ClientHost)
	}
	return member.IsKey(name)
}

// entries cuts properties text into logical lines, each with its final newline.
func entries(text []byte) (all [][]byte) {
	var entry []byte
	for line := range bytes.Lines(text) {
		line = bytes.TrimSuffix(line, []byte("\n"))
		comment := entry == nil && bytes.IndexAny(bytes.TrimLeft(line, " \t\f"), "#!") == 0
		entry = append(append(entry, line...), '\n')
		if backslashes := len(line) - len(bytes.TrimRight(line, `\`)); comment || backslashes%2 == 0 {
			all, entry = append(all, entry), nil
		}
	}
	if entry != nil {
		all = append(all, append(entry, '\n'))
	}
	return all
}

func replaceFile(path string, data []byte, mode os.FileMode) error {
	if err := atomic.WriteFile(path, bytes.NewReader(data)); err != nil {
		return err
	}
	if err := os.Chmod(path, mode.Perm()); err != nil {
		return err
	}
	return vfs.OS().SyncDir(filepath.Dir(path))
}
