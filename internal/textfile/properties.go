package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/magiconair/properties"
)

// ReadProperties reads a file of Java properties. Its errors quote none of it.
func ReadProperties(path string, encoding properties.Encoding) (*properties.Properties, error) {
	text, err := Read(path)
	if err != nil {
		return nil, err
	}
	values, err := ParseProperties(text, encoding)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return values, nil
}

// ParseProperties takes text as Read gives it: the library does not join lines that end in \r\n.
func ParseProperties(text []byte, encoding properties.Encoding) (*properties.Properties, error) {
	reader := properties.Loader{Encoding: encoding, DisableExpansion: true}
	values, err := reader.LoadBytes(append(bytes.Clone(text), '\n'))
	if err != nil {
		// The library goes on to quote the line, which may hold a password.
		place, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "properties: "), ":")
		return nil, errors.New(strings.ToLower(place) + ` is not key=value, or has a bad \u escape`)
	}
	return values, nil
}
