package testbed

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/rig/ports"
)

func echoServer(t *testing.T) (addr string) {
	target, err := net.Listen("tcp", ports.Address(0))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { target.Close() })
	go func() {
		for conn, err := target.Accept(); err == nil; conn, err = target.Accept() {
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn) // An echo, until the proxy ends it.
			}()
		}
	}()
	return target.Addr().String()
}

func TestProxyFaults(t *testing.T) {
	p, err := NewProxy(echoServer(t))
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()

	var conn net.Conn
	send := func() {
		if conn, err = net.Dial("tcp", p.Addr()); err != nil {
			t.Fatal(err)
		}
		opened := conn
		t.Cleanup(func() { opened.Close() })
		_, _ = conn.Write([]byte{1}) // A failure shows in the read.
	}
	want := func(step, outcome string, wait time.Duration) {
		err := conn.SetReadDeadline(time.Now().Add(wait))
		if err == nil {
			_, err = conn.Read(make([]byte, 1))
		}
		got := "closed"
		if err == nil {
			got = "echo"
		} else if errors.Is(err, os.ErrDeadlineExceeded) {
			got = "silence"
		}
		if got != outcome {
			t.Errorf("%s: %s, want %s", step, got, outcome)
		}
	}
	p.Blackhole()
	send()
	want("black hole", "silence", 50*time.Millisecond)
	p.Heal()
	want("healed", "echo", Patience)
	p.Cut()
	want("cut", "closed", Patience)
	p.Delay(time.Hour)
	send()
	want("delayed", "silence", 50*time.Millisecond)
	p.Refuse()
	send()
	want("refusing", "closed", Patience)
	p.Heal()
	send()
	want("healed again", "echo", Patience)
}
