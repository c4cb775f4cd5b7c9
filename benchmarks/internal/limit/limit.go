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

// ServeNull answers getChildren2 with listing, and every other request as if it
// were a getData that found value, until the listener is closed.
func ServeNull(listener net.Listener, value, listing []byte) error {
	data := wire.AppendStat(wire.AppendBuffer(nil, value), &wire.Stat{DataLength: int32(len(value))})
	header, _ := wire.BeginReply(nil, 0, 1, wire.OK)
	return serve(listener, func(r *replies, request []byte) {
		d, start := wire.NewDecoder(request), len(r.out)
		xid, body := d.Int32(), data
		if wire.Op(d.Int32()) == wire.OpGetChildren2 {
			body = listing
		}
		r.out = append(r.out, header...)
		binary.BigEndian.PutUint32(r.out[start:], uint32(wire.ReplyHeaderSize+len(body)))
		binary.BigEndian.PutUint32(r.out[start+wire.FramePrefixSize:], uint32(xid))
		r.lend(body)
	})
}

// Serve grants every handshake, and has answer append the reply to each
// request. All requests from one read are answered with one write.
func Serve(listener net.Listener, answer func(out, request []byte) []byte) error {
	return serve(listener, func(r *replies, request []byte) { r.out = answer(r.out, request) })
}

func serve(listener net.Listener, answer func(r *replies, request []byte)) error {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		go serveConn(conn, answer)
	}
}

func serveConn(conn net.Conn, answer func(r *replies, request []byte)) {
	defer conn.Close()
	frames := raw.NewFrames(conn)
	if _, err := frames.Next(); err != nil {
		return
	}
	r := replies{out: wire.AppendConnectResponse(nil, &wire.Handshake{Timeout: raw.Timeout, Session: 1, Password: make([]byte, wire.PasswordSize)})}
	for r.send(conn) == nil && frames.Fill() == nil {
		for request, ok := frames.Buffered(); ok; request, ok = frames.Buffered() {
			answer(&r, request)
		}
	}
}

// replies gathers one write.
type replies struct {
	out    []byte
	pieces net.Buffers // out[:cut], with the large bodies in their places.
	cut    int
}

// lend adds a body that never changes. Copying a large one would be work that a real server can avoid.
func (r *replies) lend(body []byte) {
	if len(body) < 2<<10 {
		r.out = append(r.out, body...)
		return
	}
	r.pieces, r.cut = append(r.pieces, r.out[r.cut:], body), len(r.out)
}

func (r *replies) send(conn net.Conn) (err error) {
	if len(r.pieces) == 0 {
		_, err = conn.Write(r.out)
	} else {
		all := append(r.pieces, r.out[r.cut:])
		_, err = all.WriteTo(conn)
	}
	r.out, r.pieces, r.cut = r.out[:0], r.pieces[:0], 0
	return err
}

// Flush returns the median time to write size bytes to a file in dir and
// flush it, doing so over and over for the given time.
func Flush(dir string, size int, duration time.Duration) (time.Duration, error) {
	const page = 4096
	pages := 256 + 2*size/page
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
	record := make([]byte, size)
	var times []time.Duration
	for start := time.Now(); len(times) == 0 || time.Since(start) < duration; {
		began := time.Now()
		if _, err := file.WriteAt(record, int64(len(times)%(page*pages/size)*size)); err != nil {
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
