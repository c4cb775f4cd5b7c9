package peer

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/zabra/zabra/wire"
)

func TestAnotherEnsembleIsTurnedAway(t *testing.T) {
	t.Parallel()
	members := voters(t, 2)
	for _, n := range []*node{
		start(t, Options{ID: 1, Members: members, Ensemble: 0xa}),
		start(t, Options{ID: 2, Members: members, Ensemble: 0xb}),
	} {
		n.awaitLog("another ensemble")
		n.expectLinks(0)
	}
}

func TestBlankMembersThatPartWaysAreUnlinked(t *testing.T) {
	t.Parallel()
	a, b := pair(t, Options{})
	a.SetEnsemble(0xa)
	converse(a, b)
	b.SetEnsemble(0xb)
	if causes := errors.Join(a.awaitDown(1), b.awaitDown(1)); !strings.Contains(causes.Error(), "another ensemble") {
		t.Error(causes)
	}
}

func TestDuplicateIDIsTurnedAway(t *testing.T) {
	t.Parallel()
	a, b := pair(t, Options{})
	for _, ends := range [][2]*node{{a, b}, {b, a}} {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			original, other := ends[0], ends[1]
			target, _ := other.options.Members.Find(other.options.ID)
			id := original.options.ID
			twin := start(t, Options{ID: id, Members: config(at(id, "127.0.0.1", reserve(t)), target)})
			other.awaitLog("duplicate id")
			twin.awaitLog("duplicate id")
			twin.expectLinks(0)
			other.expectLinks(1)
		})
	}
}

func TestMisaddressedPeersAreTurnedAway(t *testing.T) {
	t.Parallel()
	a := start(t, Options{ID: 1, Members: voters(t, 2)})
	port := portOf(a.options.Members.Members[0])
	for _, c := range []struct {
		id, calls wire.ServerID
		want      string
	}{
		{1, 3, "duplicate id: two servers have myid 1"},
		{2, 3, "server 2 calls server 3 at the address of server 1"},
		{7, 1, "server 7 is not in the membership of server 1"},
	} {
		caller := start(t, Options{ID: c.id, Members: config(at(c.id, "127.0.0.1", reserve(t)), at(c.calls, "127.0.0.1", port))})
		a.awaitLog(c.want)
		caller.awaitLog("cannot link to a peer")
		caller.expectLinks(0)
	}
	a.expectLinks(0)

	port = reserve(t)
	start(t, Options{ID: 1, Members: config(at(1, "127.0.0.1", port), at(2, "127.0.0.1", port))}).awaitLog("leads back to this server")
}

func TestAnotherVersionIsToldAndLoggedOnce(t *testing.T) {
	t.Parallel()
	a := start(t, Options{ID: 1, Members: voters(t, 1)})
	for range 5 {
		c := raw(a)
		_, err := c.Write(hello{version: 9}.append(nil))
		check(t, err)
		if answer := rest(t, c); !strings.HasPrefix(answer, magic+"\x00\x01") {
			t.Fatalf("answered %q", answer)
		}
	}
	a.Close()
	if _, _, log := a.state(); strings.Count(log, "protocol version 9") != 1 {
		t.Errorf("logged:\n%s", log)
	}
}

func TestGarbageEndsOnlyItsConnection(t *testing.T) {
	t.Parallel()
	a, b := pair(t, Options{AcceptUnlisted: true})
	greeting := string(hello{version: protocolVersion, from: 8, to: 1}.append(nil))
	for _, garbage := range []string{"GET / HTTP/1.1\r\n\r\n", bulk[:1000], "\x16\x03\x01", greeting + "\x7f\xff\xff\xff", greeting + "\x00\x00\x00\x00"} {
		c := raw(a)
		_, err := io.WriteString(c, garbage)
		check(t, err)
		rest(t, c)
	}
	a.awaitLog("does not speak Zabra's peer protocol")
	a.expectLinks(1)

	c := impersonate(a, 9)
	_, err := io.WriteString(c, "\xf0\x00\x00\x00")
	check(t, err)
	if cause := a.awaitDown(1); !errors.Is(cause, errGarbage) {
		t.Errorf("LinkDown gave %v", cause)
	}
	converse(a, b)
	b.expectLinks(1)
}

func TestPromisedLengthIsNotAllocated(t *testing.T) {
	input := bufio.NewReader(bytes.NewReader(binary.BigEndian.AppendUint32(nil, MaxMessage)))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, _, err := readFrame(input, MaxMessage)
	runtime.ReadMemStats(&after)
	if grown := after.TotalAlloc - before.TotalAlloc; err == nil || grown > 8<<20 {
		t.Errorf("allocated %d bytes: %v", grown, err)
	}
}

func FuzzWire(f *testing.F) {
	greeting := hello{version: protocolVersion, purpose: forStream, sasl: true, port: 2888, from: 1, to: 2, ensemble: 3, incarnation: 4}.append(nil)
	f.Add(appendKeepAlive(appendFrame(appendFrame(greeting, []byte{saysWelcome}), []byte("message")), 5))
	f.Add([]byte(magic + "\x00\x02"))
	f.Fuzz(func(t *testing.T, data []byte) {
		input := bufio.NewReader(bytes.NewReader(data))
		h, err := readHello(input)
		if err != nil || h.version != protocolVersion {
			return
		}
		encoded := h.append(nil)
		if again, err := readHello(bytes.NewReader(encoded)); err != nil || again != h {
			t.Fatalf("%+v came back as %+v: %v", h, again, err)
		}
		frames := data[len(encoded):]
		_, _ = hear(bytes.NewReader(frames), saysWelcome)
		var copied []byte
		for {
			message, ensemble, err := readFrame(input, MaxMessage)
			if err != nil {
				break
			} else if message == nil {
				copied = appendKeepAlive(copied, ensemble)
			} else {
				copied = appendFrame(copied, message)
			}
		}
		if !bytes.HasPrefix(frames, copied) {
			t.Fatalf("read %x from %x", copied, frames)
		}
	})
}
