package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/zabra/zabra/internal/zookeeper/member"
)

// A parser stores one key's value. Its error goes on from the quoted value:
// `"x" is not a number`.
type parser func(text string) error

func verbatim(p *string) parser {
	return func(text string) error { *p = text; return nil }
}

// list reads comma-separated items.
func list(p *[]string) parser {
	return func(text string) error {
		*p = nil
		for item := range strings.SplitSeq(text, ",") {
			if item = strings.TrimSpace(item); item != "" {
				*p = append(*p, item)
			}
		}
		return nil
	}
}

// oneOf takes a word in any case, and stores it as the table spells it.
func oneOf(p *string, words ...string) parser {
	return func(text string) error {
		for _, word := range words {
			if strings.EqualFold(text, word) {
				*p = word
				return nil
			}
		}
		return fmt.Errorf("is not one of %q", words)
	}
}

// optional lets an empty value stand for none.
func optional(parse parser) parser {
	return func(text string) error {
		if text == "" {
			return nil
		}
		return parse(text)
	}
}

func boolean(p *bool) parser {
	return func(text string) error {
		*p = strings.EqualFold(text, "true")
		if !*p && !strings.EqualFold(text, "false") {
			return errors.New("is neither true nor false")
		}
		return nil
	}
}

// negated stores the opposite of a boolean.
func negated(p *bool) parser {
	return func(text string) error {
		err := boolean(p)(text)
		*p = !*p
		return err
	}
}

func yesNo(p *bool) parser {
	return func(text string) error {
		switch strings.ToLower(text) {
		case "yes", "true", "on":
			*p = true
		case "no", "false", "off":
			*p = false
		default:
			return errors.New("is neither yes nor no")
		}
		return nil
	}
}

// safeguard reads a yes or no that ZooKeeper lowers for one exact word only. It
// ignores any other spelling, so taking that at its word would make a server
// less safe than it was.
func safeguard(p *bool, exact string) parser {
	return func(text string) error {
		err := yesNo(p)(text)
		if err == nil && *p == (exact == "yes") && text != exact {
			return fmt.Errorf("is ambiguous, since ZooKeeper ignores all but %q: write yes or no, in lower case", exact)
		}
		return err
	}
}

func parseInteger(text string) (int64, error) {
	if digits, hex := strings.CutPrefix(strings.ToLower(text), "0x"); hex {
		return strconv.ParseInt(digits, 16, 64)
	}
	return strconv.ParseInt(text, 10, 64)
}

func between[T ~int | ~int32](p *T, least, most int) parser {
	return func(text string) error {
		n, err := parseInteger(text)
		if err != nil || n < int64(least) || n > int64(most) {
			return fmt.Errorf("is not a whole number from %d to %d", least, most)
		}
		*p = T(n)
		return nil
	}
}

func atLeast(p *int, least int) parser { return between(p, least, math.MaxInt32) }

// unbounded reads a limit of which 0 and every negative number mean none.
func unbounded(p *int) parser {
	return func(text string) error {
		err := atLeast(p, math.MinInt32)(text)
		*p = max(*p, 0)
		return err
	}
}

func port(p *int) parser { return between(p, 0, math.MaxUint16) }

func host(p *string) parser {
	return optional(func(text string) (err error) {
		if *p, err = member.ParseHost(text); err != nil {
			return errors.New("is not a host name or an IP address")
		}
		return nil
	})
}

// longest is what fits the protocol's 32 bits of milliseconds.
const longest = math.MaxInt32 * time.Millisecond

// duration reads milliseconds, or a time with its unit.
func duration(p *time.Duration, least time.Duration) parser {
	return func(text string) error {
		if _, err := strconv.ParseInt(text, 10, 64); err == nil {
			text += "ms"
		}
		d, err := time.ParseDuration(text)
		if err != nil || d < least || d > longest {
			return fmt.Errorf("is not a time from %v to 24 days, in milliseconds or with a unit such as 2s", max(least, 0))
		}
		*p = d
		return nil
	}
}

// size reads a number of units, or a size with a unit of its own, as bytes.
func size[T int | int64](p *T, unit, least, most int64) parser {
	return func(text string) error {
		n, err := parseInteger(text)
		if err == nil {
			n = max(min(n, math.MaxInt64/unit), -1) * unit
		} else if bytes, sizeErr := humanize.ParseBytes(text); sizeErr == nil && endsInLetter(text) {
			n, err = int64(min(bytes, math.MaxInt64)), nil
		}
		if err != nil || n < least || n > most {
			return fmt.Errorf("is not a size from %s to %s, in %s or with a unit such as 4MiB",
				humanize.IBytes(uint64(max(least, 0))), humanize.IBytes(uint64(most)),
				cmp.Or(map[int64]string{kib: "KiB"}[unit], "bytes"))
		}
		*p = T(n)
		return nil
	}
}

func endsInLetter(text string) bool { return strings.TrimRight(text, "0123456789.,") == text }

const (
	kib = 1 << 10
	gib = 1 << 30
	pib = 1 << 50
)

// only refuses every value but those that Zabra honours.
func only(why string, honoured ...string) parser {
	return func(text string) error {
		if oneOf(new(string), honoured...)(text) != nil {
			return errors.New("cannot be honoured: " + why)
		}
		return nil
	}
}
