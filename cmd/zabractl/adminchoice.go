package main

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/zabra/zabra/client"
)

// members splits the list that --admin gives.
func (s *adminServer) members() (members []*adminServer, _ error) {
	for address := range strings.SplitSeq(s.url, ",") {
		member := &adminServer{app: s.app, url: strings.TrimSpace(address)}
		if _, err := http.NewRequest(http.MethodGet, member.commandURL(""), nil); err != nil || member.url == "" && s.url != "" {
			return nil, usagef("--admin takes [https://]host:port[/commands], with commas between members")
		}
		members = append(members, member)
	}
	return members, nil
}

// choose returns the first member that has a quorum, or else the first that
// answers at all. A command keeps to it, so that no change is asked of two.
func (s *adminServer) choose(ctx context.Context) (*adminServer, error) {
	if !strings.Contains(s.url, ",") {
		return s, nil
	}
	if s.chosen != nil {
		return s.chosen, nil
	}
	members, err := s.members()
	if err != nil {
		return nil, err
	}
	var silences []error
	for _, member := range members {
		serves, err := member.probe(ctx)
		if serves {
			s.chosen = member
			break
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if errors.Is(err, client.ErrNoServer) {
			silences = append(silences, err)
		} else {
			s.chosen = cmp.Or(s.chosen, member)
		}
	}
	if s.chosen == nil {
		return nil, errors.Join(silences...)
	}
	return s.chosen, nil
}

func (s *adminServer) probe(ctx context.Context) (serves bool, _ error) {
	var answer struct {
		ReadOnly *bool `json:"read_only"`
	}
	err := s.reportWithin(ctx, s.app.settings.connectTimeout, http.MethodGet, "is_read_only", nil, &answer)
	return err == nil && answer.ReadOnly != nil && !*answer.ReadOnly, err
}

// repeatFlags gives the options that aim a printed command at the same ensemble.
// --auth and -D are left out, since they hold secrets.
func (s *adminServer) repeatFlags() (words string) {
	given := s.app.settings
	if given.server == defaultSettings().server {
		given.server = ""
	}
	for _, flag := range [][2]string{
		{"server", given.server}, {"admin", s.url}, {"trust-store", given.trustStore}, {"key-store", given.keyStore},
		{"jaas", given.jaas}, {"client-configuration", given.configFile},
	} {
		if name, value := flag[0], flag[1]; value != "" {
			words += " --" + name + " " + shellWord(value)
		}
	}
	if given.tls {
		words += " --tls"
	}
	return words
}
