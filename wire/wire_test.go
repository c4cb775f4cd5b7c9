package wire

import (
	"bytes"
	encodinghex "encoding/hex"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestBytesOnTheWire(t *testing.T) {
	stat := Stat{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}
	request, start := BeginRequest(nil, 7, OpGetData)
	for name, test := range map[string]struct {
		got  []byte
		want string
	}{
		"request":      {EndFrame(AppendBool(AppendString(request, "/a"), true), start), "0000000f 00000007 00000004 00000002 2f61 01"},
		"null buffer":  {AppendBuffer(nil, nil), "ffffffff"},
		"empty buffer": {AppendBuffer(nil, []byte{}), "00000000"},
		"nil strings":  {AppendStrings(nil, nil), "00000000"},
		"acl":          {AppendACLs(nil, []ACL{{PermAll, "ip", "a"}}), "00000001 0000001f 00000002 6970 00000001 61"},
		"event":        {AppendEvent(nil, 5, EventDeleted, "/"), "0000001d ffffffff 0000000000000005 00000000 00000002 00000003 00000001 2f"},
		"failed multi": {AppendMultiEnd(AppendMultiError(nil, ErrNoNode)), "ffffffff 00 ffffff9b ffffff9b ffffffff 01 ffffffff"},
		"stat": {AppendStat(nil, &stat), "0000000000000001 0000000000000002 0000000000000003 0000000000000004" +
			"00000005 00000006 00000007 0000000000000008 00000009 0000000a 000000000000000b"},
	} {
		if got, want := encodinghex.EncodeToString(test.got), strings.ReplaceAll(test.want, " ", ""); got != want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, want)
		}
	}
}

func TestHandshakeKeepsTheReadOnlyFieldOnlyIfSent(t *testing.T) {
	for _, hasReadOnly := range []bool{false, true} {
		sent := Handshake{9, 4 * time.Second, -3, make([]byte, PasswordSize), hasReadOnly, hasReadOnly}
		frame := AppendConnectRequest(nil, &sent)
		d := NewDecoder(frame[FramePrefixSize:])
		if got := d.ConnectRequest(); d.Err() != nil || !reflect.DeepEqual(got, sent) {
			t.Errorf("got %+v, %v; want %+v", got, d.Err(), sent)
		}
		want := map[bool]int{false: 36, true: 37}[hasReadOnly]
		if got := len(AppendConnectResponse(nil, &sent)) - FramePrefixSize; got != want {
			t.Errorf("response has %d bytes, want %d", got, want)
		}
	}
}

func TestDecoderRefusesLengthsThatDoNotFit(t *testing.T) {
	for _, length := range []int32{-2, 9, 1<<31 - 1} {
		d := NewDecoder(append(AppendInt32(nil, length), "12345678"...))
		if got := d.Buffer(); got != nil || !errors.Is(d.Err(), ErrMarshalling) {
			t.Errorf("buffer of length %d: got %q, %v", length, got, d.Err())
		}
	}
	d := NewDecoder(AppendInt32(nil, int32(1<<31-1)))
	if got := d.ACLs(); len(got) != 0 || d.Err() == nil {
		t.Errorf("a huge count gave %d entries, %v", len(got), d.Err())
	}
}

func TestValidPath(t *testing.T) {
	for _, path := range []string{"/", "/a", "/a/b", "/.a", "/a..", "/...", "/a b", "/é", "/\u00a0", "/\uf900"} {
		if !ValidPath(path) {
			t.Errorf("%q is refused", path)
		}
	}
	for _, path := range []string{
		"", "a", "/a/", "//", "//a", "/a//b", "/.", "/..", "/a/./b", "/a/../b",
		"/\x00", "/\x1f", "/\x7f", "/\u009f", "/\ue000", "/\uf8ff", "/\ufff0", "/\U0001F600", "/\xff",
	} {
		if ValidPath(path) {
			t.Errorf("%q is accepted", path)
		}
	}
}

// FuzzDecoder reads arbitrary bytes as each kind of record. What decodes must
// survive another round trip, and be no larger than its input allows.
func FuzzDecoder(f *testing.F) {
	f.Add(AppendACLs(nil, []ACL{{PermRead, "world", "anyone"}}))
	f.Add(AppendStrings(nil, []string{"/a", ""}))
	f.Add(AppendStat(nil, &Stat{Czxid: 1}))
	f.Add(AppendConnectRequest(nil, &Handshake{Timeout: time.Second, HasReadOnly: true})[FramePrefixSize:])
	f.Add(AppendMultiEnd(AppendMultiHeader(nil, OpCheck, -1)))
	f.Fuzz(func(t *testing.T, input []byte) {
		roundTrip(t, input, (*Decoder).ACLs, AppendACLs)
		roundTrip(t, input, (*Decoder).Texts, AppendStrings)
		roundTrip(t, input, (*Decoder).Buffer, AppendBuffer)
		roundTrip(t, input, (*Decoder).Stat, func(b []byte, s Stat) []byte { return AppendStat(b, &s) })
		roundTrip(t, input, (*Decoder).ConnectRequest, func(b []byte, h Handshake) []byte {
			return AppendConnectRequest(b, &h)[FramePrefixSize:]
		})
		roundTrip(t, input, (*Decoder).ConnectResponse, func(b []byte, h Handshake) []byte {
			return AppendConnectResponse(b, &h)[FramePrefixSize:]
		})
		for d := NewDecoder(input); !d.MultiHeader().Done; {
			if path, _ := d.BorrowText(); ValidPath(path) && bytes.ContainsRune([]byte(path), 0) {
				t.Errorf("%q is accepted", path)
			}
		}
	})
}

func roundTrip[T any](t *testing.T, input []byte, decode func(*Decoder) T, encode func([]byte, T) []byte) {
	d := NewDecoder(input)
	first := decode(&d)
	if d.Err() != nil {
		return
	}
	encoded := encode(nil, first)
	d = NewDecoder(encoded)
	if second := decode(&d); d.Err() != nil || !reflect.DeepEqual(first, second) || len(encoded) > len(input) {
		t.Errorf("%x decodes to %+v, but its encoding %x to %+v, %v", input, first, encoded, second, d.Err())
	}
}
