package snapshot

import (
	"fmt"
	"hash/crc32"
	"io"

	"github.com/zabra/zabra/wire"
)

// Writer writes one snapshot. After an error it must be abandoned.
type Writer struct {
	out    io.Writer
	codec  *Codec
	info   Info
	chain  chain
	frames uint32
	buffer []byte
}

// NewWriter begins a snapshot of a state that has applied start.
func NewWriter(out io.Writer, codec *Codec, start wire.Zxid) (*Writer, error) {
	w := &Writer{out: out, codec: codec, info: Info{Start: start}, buffer: make([]byte, headerSize)}
	copy(w.buffer, magic)
	le.PutUint32(w.buffer[8:], formatVersion)
	le.PutUint64(w.buffer[12:], uint64(start))
	return w, w.send()
}

// WritePiece compresses and writes a piece, which the caller may then reuse.
func (w *Writer) WritePiece(piece []byte) error {
	if len(piece) > maxPieceSize {
		return fmt.Errorf("a piece of %d bytes is too large for a snapshot", len(piece))
	}
	var err error
	if w.buffer, err = w.codec.compress(w.buffer[:headerSize], piece); err != nil {
		return err
	}
	w.setFrame(len(piece), uint64(crc32.Checksum(w.buffer[headerSize:], castagnoli)))
	return w.send()
}

// Finish writes the end marker, with the zxid applied after the last piece was copied.
func (w *Writer) Finish(end wire.Zxid) (Info, error) {
	w.info.End, w.buffer = end, w.buffer[:headerSize]
	w.setFrame(0, uint64(end))
	err := w.send()
	return w.info, err
}

func (w *Writer) setFrame(pieceSize int, value uint64) {
	le.PutUint32(w.buffer, uint32(len(w.buffer)-headerSize))
	le.PutUint32(w.buffer[4:], uint32(pieceSize))
	le.PutUint64(w.buffer[8:], value)
	le.PutUint32(w.buffer[16:], w.frames)
	w.frames++
}

func (w *Writer) send() error {
	le.PutUint32(w.buffer[checkedSize:], w.chain.add(w.buffer))
	n, err := w.out.Write(w.buffer)
	w.info.Size += int64(n)
	return err
}
