package testbed

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// A slow machine only adds to a delay, so it cannot fail these tests.
const injected = 30 * time.Millisecond

func TestSlowFlushesAreLateAndSucceed(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "file"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	var flushErr error
	began := time.Now()
	err = WithSlowFlushes(injected, func() { flushErr = errors.Join(file.Sync(), file.Sync()) })
	if took := time.Since(began); err != nil || flushErr != nil || took < 2*injected {
		t.Errorf("two flushes took %v, with %v and %v", took, err, flushErr)
	}
}

func TestDistantProxyDeliversAllThatWasSentBeforeAClose(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	sent := bytes.Repeat([]byte("0123456"), 100_000)
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_, _ = conn.Write(sent) // The reader shows a failure.
			conn.Close()
		}
	}()
	proxy, err := NewDistantProxy(listener.Addr().String(), injected)
	if err != nil {
		t.Fatal(err)
	}
	defer proxy.Close()
	began := time.Now()
	conn, err := net.Dial("tcp", proxy.Addr())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	got, err := io.ReadAll(conn)
	if took := time.Since(began); err != nil || !bytes.Equal(got, sent) || took < injected {
		t.Errorf("got %d of %d bytes in %v, with %v", len(got), len(sent), took, err)
	}
}
