package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/magiconair/properties"
)

// maxFileSize is far above any real config, and stops a wrong path (a log, a
// device) from being read whole.
const maxFileSize = 1 << 20

// readText returns a file's bytes without a byte order mark, and with \n for
// every line end: the properties library does not join lines that end in \r\n.
func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	switch {
	case err != nil:
		return nil, err
	case len(text) > maxFileSize:
		return nil, fmt.Errorf("%s is larger than 1 MiB, the limit for a config file", path)
	case bytes.IndexByte(text, 0) >= 0:
		return nil, fmt.Errorf("%s holds NUL bytes: if it is UTF-16, save it as plain text", path)
	}
	text = bytes.ReplaceAll(bytes.TrimPrefix(text, []byte("\uFEFF")), []byte("\r\n"), []byte("\n"))
	return bytes.ReplaceAll(text, []byte("\r"), []byte("\n")), nil
}

func readProperties(path string) (map[string]string, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	values, err := parseProperties(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return values, nil
}

func parseProperties(text []byte) (map[string]string, error) {
	reader := properties.Loader{Encoding: properties.ISO_8859_1, DisableExpansion: true}
	parsed, err := reader.LoadBytes(append(bytes.Clone(text), '\n'))
	if err != nil {
		// The library goes on to quote the line, which may hold a password.
		place, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "properties: "), ":")
		return nil, errors.New(strings.ToLower(place) + ` is not key=value, or has a bad \u escape`)
	}
	return parsed.Map(), nil
}
