package admin

import (
	"net/http"
	"slices"
	"time"
)

// stallLimit is how long a reader may take for one piece.
const stallLimit = time.Minute

// impatientWriter keeps a reader that is stuck from holding an answer, or the log that a backup needs.
type impatientWriter struct {
	to    http.ResponseWriter
	limit time.Duration
}

func (w impatientWriter) Write(p []byte) (written int, err error) {
	const pieceSize = 1 << 20
	for piece := range slices.Chunk(p, pieceSize) {
		if err := http.NewResponseController(w.to).SetWriteDeadline(time.Now().Add(w.limit)); err != nil {
			return written, err
		}
		n, err := w.to.Write(piece)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}
