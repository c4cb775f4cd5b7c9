package testbed

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const loopback = "127.0.0.1"

// MemberLine returns the server's line for a membership or a reconfig, with its
// role and client address.
func (s *Server) MemberLine() string {
	return fmt.Sprintf("server.%d=%s;%s", s.ID, s.peerSpec(s), s.Addr)
}

// peerSpec returns the addresses and role by which from knows s.
func (s *Server) peerSpec(from *Server) string {
	quorum, election, role := s.QuorumPort, s.ElectionPort, "participant"
	if proxies := s.cluster.proxies[route{from, s}]; proxies != nil {
		quorum, election = proxies[0].Port(), proxies[1].Port()
	}
	if s.Observer {
		role = "observer"
	}
	return fmt.Sprintf("%s:%d:%d:%s", loopback, quorum, election, role)
}

// WriteConfig writes myid and, unless KeepConfig is set, zoo.cfg. Start calls it.
func (s *Server) WriteConfig() error {
	err := errors.Join(
		os.MkdirAll(s.DataDir, 0o700),
		os.MkdirAll(filepath.Dir(s.ConfigFile), 0o700),
		os.WriteFile(filepath.Join(s.DataDir, "myid"), fmt.Appendln(nil, s.ID), 0o600))
	if err != nil || s.KeepConfig {
		return err
	}
	settings := s.settings()
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if value := settings[key]; value != "" {
			fmt.Fprintf(&text, "%s=%s\n", key, value)
		}
	}
	return os.WriteFile(s.ConfigFile, []byte(text.String()), 0o600)
}

func (s *Server) settings() map[string]string {
	settings := map[string]string{
		"tickTime": "2000", "initLimit": "10", "syncLimit": "5",
		"dataDir":    filepath.ToSlash(s.DataDir),
		"clientPort": strconv.Itoa(s.ClientPort), "clientPortAddress": loopback,
		"maxClientCnxns": "0", "4lw.commands.whitelist": "*",
		"admin.enableServer": "false", "admin.serverAddress": loopback, "admin.serverPort": strconv.Itoa(s.AdminPort),
	}
	members := s.Members
	if members == nil {
		members = s.cluster.Servers
	}
	listed := len(members) > 1 || s.Options.Settings["standaloneEnabled"] == "false"
	if listed && s.Options.Settings["dynamicConfigFile"] == "" {
		for _, m := range members {
			settings[fmt.Sprint("server.", m.ID)] = m.peerSpec(s) + ";" + m.Addr
		}
	}
	if s.Observer {
		settings["peerType"] = "observer"
	}
	maps.Copy(settings, s.Options.Settings)
	return settings
}
