// Package limit measures what the machine allows: a server that does no work,
// and a flush with nothing around it.
package limit

import (
	"encoding/binary"
	"net"
	"os"
	"slices"
	"time"

	"github.com/zabra/zabra/benchmarks/internal/raw"
	"github.com/zabra/zabra/wire"
)

// ServeNull answers every request as if it were a getData that found value,
// until the listener is closed.
func ServeNull(listener net.Listener, value []byte) error {
	canned, start := wire.BeginReply(nil, 0, 1, wire.OK)
	canned = wire.AppendStat(wire.AppendBuffer(canned, value), &wire.Stat{DataLength: int32(len(value))})
	canned = wire.EndFrame(canned, start)
	return Serve(listener, func(out, request []byte) []byte {
		d, xidAt := wire.NewDecoder(request), len(out)+wire.FramePrefixSize
		out = append(out, canned...)
		binary.BigEndian.PutUint32(out[xidAt:], uint32(d.Int32()))
		return out
	})
}

// Serve grants every handshake, and has answer append the reply to each
// request. All requests from one read are answered with one write.
func Serve(listener net.Listener, answer func(out, request []byte) []byte) error {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		go serveConn(conn, answer)
	}
}

func serveConn(conn net.Conn, answer func(out, request []byte) []byte) {
	defer conn.Close()
	frames := raw.NewFrames(conn)
	if _, err := frames.Next(); err != nil {
		return
	}
	out := wire.AppendConnectResponse(nil, &wire.Handshake{Timeout: raw.Timeout, Session: 1, Password: make([]byte, wire.PasswordSize)})
	for {
		if _, err := conn.Write(out); err != nil || frames.Fill() != nil {
			return
		}
		out = out[:0]
		for request, ok := frames.Buffered(); ok; request, ok = frames.Buffered() {
			out = answer(out, request)
		}
	}
}

// Flush returns the median time to write a small record to a file in dir and
// flush it, doing so over and over for the given time.
func Flush(dir string, duration time.Duration) (time.Duration, error) {
	const page, pages, recordSize = 4096, 256, 200
	file, err := os.CreateTemp(dir, "flush")
	if err != nil {
		return 0, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	// Blocks that exist need no journal entry. Writing them one by one keeps
	// the page cache from joining them into folios that are flushed whole.
	block := make([]byte, page)
	for range pages {
		if _, err := file.Write(block); err != nil {
			return 0, err
		}
	}
	var times []time.Duration
	for start := time.Now(); len(times) == 0 || time.Since(start) < duration; {
		began := time.Now()
		if _, err := file.WriteAt(block[:recordSize], int64(len(times)*recordSize%(page*(pages-1)))); err != nil {
			return 0, err
		}
		if err := flushData(file); err != nil {
			return 0, err
		}
		times = append(times, time.Since(began))
	}
	slices.Sort(times)
	return times[len(times)/2], nil
}
