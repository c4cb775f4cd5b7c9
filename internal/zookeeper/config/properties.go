package config

import (
	"github.com/magiconair/properties"

	"github.com/zabra/zabra/internal/textfile"
)

// encoding is the one in which Java reads a properties file.
const encoding = properties.ISO_8859_1

func readProperties(path string) (map[string]string, error) {
	return asMap(textfile.ReadProperties(path, encoding))
}

func parseProperties(text []byte) (map[string]string, error) {
	return asMap(textfile.ParseProperties(text, encoding))
}

func asMap(values *properties.Properties, err error) (map[string]string, error) {
	if err != nil {
		return nil, err
	}
	return values.Map(), nil
}
