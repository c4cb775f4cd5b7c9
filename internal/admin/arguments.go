package admin

import (
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zabra/zabra/wire"
)

// arguments is a command's query. It remembers the first that is wrong.
type arguments struct {
	values url.Values
	err    error
}

// argumentsOf refuses any other name, since a mistyped one could turn a short ban into one for good.
func argumentsOf(c *call, names ...string) *arguments {
	values, err := url.ParseQuery(c.r.URL.RawQuery)
	a := &arguments{values: values}
	if err != nil {
		a.err = failure(http.StatusBadRequest, "the query is malformed")
	}
	for name := range maps.Keys(values) {
		if !slices.Contains(names, name) {
			a.err = failure(http.StatusBadRequest, "this command has no argument %.40q; it takes %s", name, strings.Join(names, ", "))
		}
	}
	return a
}

func optional[T any](a *arguments, name string, fallback T, parse func(string) (T, error)) T {
	if !a.values.Has(name) {
		return fallback
	}
	return required(a, name, parse)
}

func required[T any](a *arguments, name string, parse func(string) (T, error)) T {
	value, err := parse(strings.TrimSpace(a.values.Get(name)))
	if err != nil && a.err == nil {
		a.err = failure(http.StatusBadRequest, "%s: %w", name, err)
	}
	return value
}

func parseSession(text string) (wire.SessionID, error) {
	// The AdminServer prints ids as signed decimals, and everything else as unsigned hexadecimals.
	id, err := strconv.ParseInt(text, 10, 64)
	if digits, isHex := strings.CutPrefix(strings.ToLower(text), "0x"); isHex {
		var unsigned uint64
		unsigned, err = strconv.ParseUint(digits, 16, 64)
		id = int64(unsigned)
	}
	if err != nil || id == 0 {
		return 0, errors.New("that is not a session id such as 0x1a2ae93266e0000")
	}
	return wire.SessionID(id), nil
}

func parseRate(text string) (float64, error) { return strconv.ParseFloat(text, 64) }

func durationFrom(least time.Duration) func(string) (time.Duration, error) {
	return func(text string) (time.Duration, error) {
		d, err := time.ParseDuration(text)
		if err != nil || d < least {
			return 0, errors.New("that is not a time such as 10m, of at least " + least.String())
		}
		return d, nil
	}
}

func countUpTo(most int) func(string) (int, error) {
	return func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < 1 || n > most {
			return 0, errors.New("that is not a number from 1 to " + strconv.Itoa(most))
		}
		return n, nil
	}
}
