package admin

import "testing"

func TestLinkToAMembersConsole(t *testing.T) {
	for _, c := range []struct {
		at             consoleAddress
		peerHost, want string
	}{
		{consoleAddress{Bound: "[::]:8080"}, "zk2.example", "http://zk2.example:8080/console/"},
		{consoleAddress{Bound: "0.0.0.0:8443", HTTPSOnly: true}, "2001:db8::2", "https://[2001:db8::2]:8443/console/"},
		{consoleAddress{Bound: "192.0.2.7:8080"}, "zk2.example", "http://192.0.2.7:8080/console/"},
		{consoleAddress{Bound: "127.0.0.1:8081"}, "localhost", "http://127.0.0.1:8081/console/"},
		{consoleAddress{Bound: "127.0.0.1:8080"}, "zk2.example", ""},
		{consoleAddress{Bound: "[::]:8080"}, "0.0.0.0", ""},
		{consoleAddress{Bound: "[::]:8080"}, "", ""},
	} {
		if got := c.at.link(c.peerHost); got != c.want {
			t.Errorf("%+v, known as %q, has the link %q, want %q", c.at, c.peerHost, got, c.want)
		}
	}
}
