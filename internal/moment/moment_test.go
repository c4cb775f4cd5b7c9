package moment

import (
	"testing"
	"time"
)

var now = time.Date(2026, 1, 31, 9, 30, 0, 0, time.UTC)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"0x100000021":                 "0x100000021",
		" 0X1A\r\n":                   "0x1a",
		"0x0":                         "0x0",
		"10m":                         "2026-01-31T09:20:00.000Z",
		"1H30M":                       "2026-01-31T08:00:00.000Z",
		"2026-01-31t10:00:00.5+01:00": "2026-01-31T09:00:00.500Z",
	} {
		if got, err := Parse(text, now); err != nil || got.String() != want {
			t.Errorf("%q gives %v, %v; want %s", text, got, err, want)
		}
	}
	// A bare number could be a zxid, seconds or a Unix time.
	for _, text := range []string{"", "0", "600", "-5m", "0x", "0x-1", "0xffffffffffffffff", "2026-01-31", "2026-01-31T09:30:00", "0001-01-01T00:00:00Z"} {
		if got, err := Parse(text, now); err == nil {
			t.Errorf("%q gives %v", text, got)
		}
	}
}

func TestIncludesItself(t *testing.T) {
	byZxid, byTime, millis := Moment{Zxid: 7}, Moment{Time: now}, now.UnixMilli()
	if !byZxid.Includes(7, millis) || byZxid.Includes(8, 0) || !byTime.Includes(9, millis) || byTime.Includes(0, millis+1) {
		t.Error("a moment must end with the transaction that it names")
	}
}
