package testbed

import (
	"errors"
	"io"
	"net"
	"testing"
	"time"
)

// echoBehind returns a connection to an echo server on the far side of member.
func echoBehind(t *testing.T, member *Link) net.Conn {
	var peer Link
	p, err := newProxy(echoServer(t), 0, between(&peer, member), between(member, &peer))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	conn, err := net.Dial("tcp", p.Addr())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

func roundTrip(conn net.Conn, size int) error {
	go conn.Write(make([]byte, size)) //nolint:errcheck // A failure shows in the read.
	_, err := io.ReadFull(conn, make([]byte, size))
	return err
}

func TestConnectionsShareALinksBandwidth(t *testing.T) {
	const bytesPerSecond, size = 1_000_000, 200_000
	var member Link
	member.Throttle(8 * bytesPerSecond)
	began, ended := time.Now(), make(chan error)
	for _, conn := range []net.Conn{echoBehind(t, &member), echoBehind(t, &member)} {
		go func() { ended <- roundTrip(conn, size) }()
	}
	if err := errors.Join(<-ended, <-ended); err != nil {
		t.Fatal(err)
	}
	if took, least := time.Since(began), (2*size-burstSize)*time.Second/bytesPerSecond; took < least {
		t.Errorf("two transfers took %v, want at least %v", took, least)
	}
	if got := member.Received(); got != 2*size {
		t.Errorf("%d bytes are counted, want %d", got, 2*size)
	}
}

func TestQuietConnectionOvertakesABusyOne(t *testing.T) {
	const bulk = 10_000_000
	var member Link
	member.Throttle(1_000_000)
	busy, quiet, ended := echoBehind(t, &member), echoBehind(t, &member), make(chan error, 1)
	go func() { ended <- roundTrip(busy, bulk) }()
	for member.Received() < 2*burstSize {
		if err := roundTrip(quiet, 1); err != nil {
			t.Fatal(err)
		}
	}
	if got := member.Received(); got > bulk/10 {
		t.Errorf("one byte waited for %d others", got)
	}
	member.Unthrottle()
	if err := <-ended; err != nil {
		t.Fatal(err)
	}
}
