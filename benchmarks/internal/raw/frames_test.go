package raw

import (
	"bytes"
	"testing"
	"testing/iotest"

	"github.com/zabra/zabra/wire"
)

func FuzzFrames(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x02ab\x00\x00\x00\x00\x00\x00"))
	f.Add([]byte("\x0f\xff\xff\xffshort"))
	f.Add([]byte("HTTP/1.1 400"))
	f.Add(wire.AppendBuffer(wire.AppendBuffer(nil, make([]byte, 700)), bytes.Repeat([]byte("xyz"), 50_000)))
	f.Fuzz(func(t *testing.T, stream []byte) {
		frames, want := NewFrames(iotest.HalfReader(bytes.NewReader(stream))), wire.NewDecoder(stream)
		for {
			frame, err := frames.Next()
			wanted := want.Bytes(int(want.Int32()))
			if (err == nil) != (want.Err() == nil) || !bytes.Equal(frame, wanted) {
				t.Fatalf("got %d bytes and %v, want %d bytes and %v", len(frame), err, len(wanted), want.Err())
			}
			if len(frames.buffer) > max(smallBuffer, 2*len(stream)) {
				t.Fatalf("a buffer of %d bytes for a stream of %d", len(frames.buffer), len(stream))
			}
			if err != nil {
				return
			}
			new(Reply).Parse(frame)
		}
	})
}
