// Package golden holds encoders and decoders to bytes that were written down once.
//
// A file is hexadecimal, with comments from # to the end of a line. If it has
// several samples, each begins with a line such as [name].
package golden

import (
	"bytes"
	"encoding/hex"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
)

var commentOrSpace = regexp.MustCompile(`#.*|\s`)

// Bytes reads a sample in the caller's testdata, given as "file" or "file:name".
func Bytes(t testing.TB, sample string) []byte {
	t.Helper()
	file, name, named := strings.Cut(sample, ":")
	text, err := os.ReadFile(filepath.Join("testdata", file))
	if err != nil {
		t.Fatal(err)
	}
	digits := commentOrSpace.ReplaceAllString(string(text), "")
	if named {
		_, digits, _ = strings.Cut(digits, "["+name+"]")
		digits, _, _ = strings.Cut(digits, "[")
	}
	b, err := hex.DecodeString(digits)
	if err != nil || len(b) == 0 {
		t.Fatalf("%s is missing or malformed: %v", sample, err)
	}
	return b
}

// Expect fails unless got is the sample.
func Expect(t testing.TB, sample string, got []byte) {
	t.Helper()
	if want := Bytes(t, sample); !bytes.Equal(got, want) {
		t.Errorf("%s:\n got %x\nwant %x", sample, got, want)
	}
}

// BothWays fails unless encoded is the sample, and the sample decodes to value.
func BothWays[T any](t testing.TB, sample string, value T, encoded []byte, decode func([]byte) (T, error)) {
	t.Helper()
	Expect(t, sample, encoded)
	if got, err := decode(Bytes(t, sample)); err != nil || !reflect.DeepEqual(got, value) {
		t.Errorf("%s:\n got %+v, %v\nwant %+v", sample, got, err, value)
	}
}
