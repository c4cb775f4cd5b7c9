package dialect

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/zabra/zabra/wire"
)

var dialects = []Dialect{
	{Compression, false, true}, {WideXids, true, false}, {WideXids, true, true},
	{Tracing, false, false}, {Tracing, true, false}, {Tracing, false, true}, {Tracing, true, true},
}

const traceContext = "\x01" + "0b5c1e7a-52a4-4c0e-9d1b-3f6f0e2a7c11\n77\n\n1\n"

func frame(d Dialect, xid int64, rest []byte) []byte {
	b, start := wire.BeginFrame(nil)
	if d.Wide {
		b = wire.AppendInt64(b, xid)
	} else {
		b = wire.AppendInt32(b, int32(xid))
	}
	return wire.EndFrame(append(b, rest...), start)
}

func block(plain []byte) []byte { return (&workshop{plain: plain}).appendBlock(nil) }

func cut(random *rand.Rand, b []byte) [][]byte {
	var pieces [][]byte
	for len(b) > 0 {
		n := min(len(b), 1+random.IntN(1<<random.IntN(12)))
		pieces, b = append(pieces, b[:n]), b[n:]
	}
	return pieces
}

// offer is a transport, which keeps what is not taken.
func offer(r *Requests, pieces [][]byte, enough int) ([]byte, error) {
	var out bytes.Buffer
	var held []byte
	for _, piece := range pieces {
		held = append(held, piece...)
		for again := true; again; {
			taken, more, err := r.Translate(&out, held, enough)
			if held, again = held[taken:], more; err != nil {
				return out.Bytes(), err
			}
		}
	}
	return out.Bytes(), nil
}

func TestConversationSurvivesAnyCuts(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, d := range slices.Repeat(dialects, 20) {
		xids := []int64{1, int64(wire.XidAuth), math.MaxInt32, math.MinInt32, 2}
		if d.Wide {
			xids = append(xids, math.MaxInt32+2, math.MaxInt32+1, 1<<32|5, 1<<32-1, math.MaxInt64)
		}
		random.Shuffle(len(xids), func(i, j int) { xids[i], xids[j] = xids[j], xids[i] })
		welcome := wire.AppendConnectResponse(nil, &wire.Handshake{Session: 9, Password: make([]byte, wire.PasswordSize)})
		wantFrames := [][]byte{frame(d, int64(wire.XidEvent), []byte("event"))}
		var stream []byte
		for _, xid := range xids {
			rest := append(wire.AppendInt32(nil, wire.OpGetData), strings.Repeat("x\n", random.IntN(3)*500)...)
			wantFrames = append(wantFrames, frame(d, xid, rest))
			if stream = append(stream, frame(d, xid, rest)...); d.Version == Tracing {
				stream = append(stream, []string{"\x00", traceContext}[random.IntN(2)]...)
			}
		}
		if d.Compressed {
			pieces := cut(random, stream)
			stream = nil
			for _, piece := range pieces {
				stream = append(stream, block(piece)...)
			}
		}

		// The server sends an event, and then echoes each request.
		requests, replies := d.Translators()
		echoes, err := offer(requests, cut(random, stream), 1+random.IntN(2000))
		if err != nil {
			t.Fatalf("%+v: %v", d, err)
		}
		var got []byte
		for _, piece := range cut(random, slices.Concat(welcome, frame(Dialect{}, int64(wire.XidEvent), []byte("event")), echoes)) {
			got = replies.Append(got, piece)
		}
		binary.BigEndian.PutUint32(welcome[wire.FramePrefixSize:], uint32(d.Version))
		got, greeted := bytes.CutPrefix(got, welcome)
		for i, want := range wantFrames {
			var one []byte
			if !d.Compressed {
				one, got = got[:len(want)], got[len(want):]
			}
			for w := new(workshop); len(one) < len(want); {
				n, err := w.expand(got)
				if n == 0 {
					t.Fatalf("%+v: frame %d is incomplete: %v", d, i, err)
				}
				one, got = append(one, w.plain...), got[n:]
			}
			if !greeted || !bytes.Equal(one, want) {
				t.Fatalf("%+v: frame %d is %.40x, want %.40x; greeted: %v", d, i, one, want, greeted)
			}
		}
		if len(got) > 0 || len(requests.xids.waiting) > 0 {
			t.Fatalf("%+v: %d bytes and %d xids are left", d, len(got), len(requests.xids.waiting))
		}
	}
}

func TestPingTakesNoPlaceAmongWideXids(t *testing.T) {
	d := Dialect{Version: WideXids, Wide: true}
	requests, _ := d.Translators()
	got, err := offer(requests, [][]byte{frame(d, 1<<40, wire.AppendInt32(nil, wire.OpPing))}, 100)
	if want := frame(Dialect{}, int64(wire.XidPing), wire.AppendInt32(nil, wire.OpPing)); err != nil || !bytes.Equal(got, want) || len(requests.xids.waiting) > 0 {
		t.Errorf("got %x and %v, with the xids %v waiting", got, err, requests.xids.waiting)
	}
}

func resealed(b []byte, change func(b []byte)) []byte {
	b = bytes.Clone(b)
	change(b)
	sum := checksum(b)
	copy(b, sum[:])
	return b
}

func TestBadStreamsAreRefusedByCause(t *testing.T) {
	compressed, traced := Dialect{Compression, false, true}, Dialect{Version: Tracing}
	ping := frame(Dialect{}, 1, wire.AppendInt32(nil, wire.OpPing))
	sizeAt := func(offset int, size uint32) []byte {
		return resealed(block(ping), func(b []byte) { binary.LittleEndian.PutUint32(b[checksumSize+offset:], size) })
	}
	for _, bad := range []struct {
		Dialect
		stream []byte
		cause  string
	}{
		{compressed, append([]byte{^block(ping)[0]}, block(ping)[1:]...), "checksum"},
		{compressed, resealed(block(ping), func(b []byte) { b[checksumSize] = 0x90 }), "method"},
		{compressed, block(make([]byte, MaxBlock+1))[:blockHeaderSize], "the limit is"},
		{compressed, sizeAt(5, MaxBlock)[:blockHeaderSize], "cannot expand"},
		{compressed, sizeAt(1, math.MaxUint32)[:blockHeaderSize], "cannot expand"},
		{compressed, sizeAt(1, 0), "cannot expand"},
		{compressed, sizeAt(5, uint32(len(ping)+1)), "in LZ4"},
		{compressed, sizeAt(5, 0), "in LZ4"},
		{compressed, sizeAt(5, uint32(len(ping)-1)), "in LZ4"},
		{Dialect{WideXids, true, false}, slices.Concat(ping, ping), "the length 8"},
		{traced, bytes.Repeat([]byte{0xff}, 12), "the length -1"},
		{traced, slices.Concat(ping, []byte{2}), "begins with 2"},
		{traced, slices.Concat(ping, []byte{1}, make([]byte, maxTrailer+1)), "more than"},
	} {
		requests, _ := bad.Translators()
		if _, err := offer(requests, [][]byte{bad.stream}, 100); err == nil || !strings.Contains(err.Error(), bad.cause) {
			t.Errorf("%.40x gives %v, want %q", bad.stream, err, bad.cause)
		}
	}
}

func FuzzHandshake(f *testing.F) {
	for _, version := range []Version{0, Compression, WideXids, Tracing} {
		hello := wire.AppendConnectRequest(nil, &wire.Handshake{Password: make([]byte, wire.PasswordSize), HasReadOnly: true})
		f.Add(slices.Concat(hello[:wire.FramePrefixSize], wire.AppendInt32(nil, version), []byte{1, 1}, hello[versionEnd:]))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		version, ok := Asked(input)
		if !ok {
			return
		}
		length := int64(binary.BigEndian.Uint32(input))
		if end := wire.FramePrefixSize + length + int64(version.Uncounted()); end <= int64(len(input)) {
			if d, record := version.Read(input[:end]); int64(len(record)) != length || !slices.Contains(dialects, d) {
				t.Errorf("got %+v and %d bytes, want %d", d, len(record), length)
			}
		}
	})
}

// FuzzRequests seals its input as a block too, since no mutation would find the checksum.
func FuzzRequests(f *testing.F) {
	for i, d := range dialects {
		stream := frame(d, math.MaxInt64, append(wire.AppendInt32(nil, wire.OpSetData), make([]byte, 100)...))
		if d.Version == Tracing {
			stream = append(stream, traceContext...)
		}
		if d.Compressed {
			stream = block(stream)
		}
		f.Add(uint8(i), stream)
	}
	f.Fuzz(func(t *testing.T, which uint8, stream []byte) {
		d := dialects[int(which)%len(dialects)]
		if d.Compressed && len(stream) >= blockHeaderSize {
			stream = resealed(stream, func([]byte) {})
		}
		whole, _ := d.Translators()
		pieces, _ := d.Translators()
		want, wantErr := offer(whole, [][]byte{stream}, math.MaxInt)
		got, err := offer(pieces, slices.Collect(slices.Chunk(stream, 3)), 2)
		if !bytes.Equal(got, want) || (err == nil) != (wantErr == nil) || len(got) > maxRatio*len(stream) {
			t.Errorf("in pieces it gives %x and %v, and whole %x and %v", got, err, want, wantErr)
		}
	})
}
