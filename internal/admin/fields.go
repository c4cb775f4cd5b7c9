package admin

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/zabra/zabra/internal/zookeeper/config"
)

type field struct {
	key   string
	value any
}

// fields is a report whose order matters: lines of a word, or a JSON object.
type fields []field

// decimal is a number with a point, and without an exponent, which ZooKeeper's tools cannot read.
func decimal(value float64) json.Number {
	text := strconv.FormatFloat(value, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return json.Number(text)
}

// numberField gives averages a point always, and the rest never, as ZooKeeper
// does. Stores fix the type of a field by the first value that they see.
func numberField(key string, value float64) field {
	if strings.HasPrefix(key, "avg_") {
		return field{key, decimal(value)}
	}
	return field{key, json.Number(strconv.FormatFloat(math.Trunc(value), 'f', 0, 64))}
}

// writeLines formats each key and value.
func (f fields) writeLines(w io.Writer, format string) {
	for _, one := range f {
		fmt.Fprintf(w, format, one.key, config.Printable(fmt.Sprint(one.value)))
	}
}

// MarshalJSON keeps the order.
func (f fields) MarshalJSON() ([]byte, error) {
	b := []byte{'{'}
	for i, one := range f {
		pair, err := json.Marshal(map[string]any{one.key: one.value})
		if err != nil {
			return nil, err
		}
		if i > 0 {
			b = append(b, ',')
		}
		b = append(b, pair[1:len(pair)-1]...)
	}
	return append(b, '}'), nil
}
