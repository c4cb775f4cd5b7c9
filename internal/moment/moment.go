// Package moment reads a point in an ensemble's past, as an operator names it.
package moment

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/zabra/zabra/wire"
)

// Moment is a zxid, unless its Time is set. It lies just before the first
// transaction that it does not include.
type Moment struct {
	Zxid wire.Zxid
	Time time.Time
}

// Parse reads a zxid such as 0x100000021, an RFC 3339 time, or an age such as 10m, which counts back from now.
func Parse(text string, now time.Time) (Moment, error) {
	text = strings.TrimSpace(text)
	if digits, isZxid := strings.CutPrefix(strings.ToLower(text), "0x"); isZxid {
		if zxid, err := strconv.ParseUint(digits, 16, 63); err == nil {
			return Moment{Zxid: wire.Zxid(zxid)}, nil
		}
	} else if at, err := time.Parse(time.RFC3339, strings.ToUpper(text)); err == nil && at.Unix() > 0 {
		return Moment{Time: at}, nil
	} else if age, err := time.ParseDuration(strings.ToLower(text)); err == nil && age >= 0 && text != "0" {
		return Moment{Time: now.Add(-age)}, nil
	}
	return Moment{}, fmt.Errorf("%.60q is not a moment: give a zxid such as 0x100000021, a time such as 2026-01-31T09:30:00Z, or an age such as 10m", text)
}

// IsZxid reports whether the moment was given as one.
func (m Moment) IsZxid() bool { return m.Time.IsZero() }

// Includes reports whether a transaction, with its time in milliseconds since 1970, had happened by then.
// Leaders' clocks differ, so stop at the first one that had not.
func (m Moment) Includes(zxid wire.Zxid, millis int64) bool {
	if m.IsZxid() {
		return zxid <= m.Zxid
	}
	return millis <= m.Time.UnixMilli()
}

// String gives a text that Parse reads.
func (m Moment) String() string {
	if m.IsZxid() {
		return m.Zxid.String()
	}
	return m.Time.UTC().Format("2006-01-02T15:04:05.000Z07:00")
}
