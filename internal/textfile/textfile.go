// Package textfile reads the small text files that configure a server.
package textfile

import (
	"bytes"
	"fmt"
	"io"
	"os"
)

// MaxSize is far above any real config, and stops a wrong path (a log, a
// device) from being read whole.
const MaxSize = 1 << 20

// Read returns a file's bytes without a byte order mark, and with \n for every line end.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	switch {
	case err != nil:
		return nil, err
	case len(text) > MaxSize:
		return nil, fmt.Errorf("%s is larger than 1 MiB, the limit for a config file", path)
	case bytes.IndexByte(text, 0) >= 0:
		return nil, fmt.Errorf("%s holds NUL bytes: if it is UTF-16, save it as plain text", path)
	}
	text = bytes.ReplaceAll(bytes.TrimPrefix(text, []byte("\uFEFF")), []byte("\r\n"), []byte("\n"))
	return bytes.ReplaceAll(text, []byte("\r"), []byte("\n")), nil
}
