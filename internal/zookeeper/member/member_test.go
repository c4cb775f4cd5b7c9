package member

import (
	"reflect"
	"strings"
	"testing"

	"github.com/zabra/zabra/wire"
)

const three = "server.1=a:2888:3888;2181\nserver.2=b:2888:3888;2181\nserver.3=c:2888:3888;2181\n"

func mustParse(t *testing.T, text string) Config {
	t.Helper()
	c, err := ParseText(text)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestLinesAreSpelledAsZooKeeperDoes(t *testing.T) {
	for line, want := range map[string]string{
		"d:1:2":                      "d:1:2:participant",
		" d : 1 : 2 : Observer ; 3 ": "d:1:2:observer;0.0.0.0:3",
		"[::1]:1:2;[::1]:3":          "[0:0:0:0:0:0:0:1]:1:2:participant;[0:0:0:0:0:0:0:1]:3",
		"e:3:4|d:1:2:observer":       "d:1:2|e:3:4:observer",
	} {
		if m, _ := mustParse(t, three+"server.4="+line).Find(4); m.String() != "server.4="+want {
			t.Errorf("%q is spelled %q, want %q", line, m, want)
		}
	}
}

func TestUnsafeMembershipsAreRefused(t *testing.T) {
	for extra, want := range map[string]string{
		"server.4=d:2888":                                   "host:quorumPort:electionPort",
		"server.4=d:1:1":                                    "both 1",
		"server.4=d:1:2:witness":                            "witness",
		"server.01=d:1:2":                                   "same number",
		"server.4=A:2888:3889":                              "both have the address",
		"group.1=1:2":                                       "server.3 is in no group",
		"group.1=1:2\ngroup.2=2:3":                          "already in",
		"group.1=1:2:3:4":                                   "no server.4",
		"group.1=1:2:3:4\nserver.4=d:1:2:observer":          "observer",
		"group.1=1:2:3\nweight.1=-1":                        "whole number",
		"group.1=1:2:3\nweight.1=0\nweight.2=0\nweight.3=0": "every weight is 0",
	} {
		if _, err := ParseText(three + extra); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", extra, err, want)
		}
	}
}

func TestReconfigure(t *testing.T) {
	const anyVersion = wire.AnyVersion
	for _, test := range []struct {
		change          Change
		code            wire.Code
		members, voters int
	}{
		{Change{Joining: "server.4=d:2888:3888;2181", FromVersion: 7}, wire.OK, 4, 4},
		{Change{Joining: "3=c:2888:3888:observer;2181", FromVersion: anyVersion}, wire.OK, 3, 2},
		{Change{Leaving: "1, 9", FromVersion: anyVersion}, wire.OK, 2, 2},
		{Change{Bulk: true, NewMembers: "server.1=a:1:2;3,server.5=e:1:2;3", FromVersion: anyVersion}, wire.OK, 2, 2},
		{Change{Leaving: "1", FromVersion: 6}, wire.ErrBadVersion, 0, 0},
		{Change{Leaving: "1,2", FromVersion: anyVersion}, wire.ErrBadArguments, 0, 0},
		{Change{Leaving: "one", FromVersion: anyVersion}, wire.ErrMarshalling, 0, 0},
		{Change{Joining: "server.4=d:2888:3888", FromVersion: anyVersion}, wire.ErrBadArguments, 0, 0},
		{Change{Joining: "server.4=a:3888:3889;2181", FromVersion: anyVersion}, wire.ErrBadArguments, 0, 0},
	} {
		next, code := mustParse(t, three+"version=7").Reconfigure(test.change, 2)
		if code != test.code || len(next.Members) != test.members || len(next.Voters()) != test.voters {
			t.Errorf("%+v gives %v and\n%s", test.change, code, next.Text())
		}
	}
}

// The text is what members store and send each other, so it must lose nothing.
func FuzzTextRoundTrip(f *testing.F) {
	f.Add(three + "server.4=[fe80::1%eth0]:1:2|d:3:4:observer;[::]:5\nversion=100000002")
	f.Add(three + "group.1=1:2\ngroup.2=3\nweight.1=0")
	f.Fuzz(func(t *testing.T, text string) {
		if c, err := ParseText(text); err == nil {
			if again := mustParse(t, c.Text()); again.Text() != c.Text() || !reflect.DeepEqual(again.Voters(), c.Voters()) {
				t.Errorf("%+v became %+v", c, again)
			}
		}
	})
}
