package quorum

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/zabra/zabra/internal/auth"
	"github.com/zabra/zabra/internal/zookeeper/apache"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

func TestBytesOnTheWire(t *testing.T) {
	request := Packet{Type: Request, Zxid: -1, Data: []byte{7}, Identities: []auth.Identity{{Scheme: "ip", ID: "a"}}}
	vote := Notification{State: Following, Vote: Vote{3, 4, 5}, Round: 6, Mark: Mark{IsSeat | HasLeft, 8}}
	for want, got := range map[string][]byte{
		"00000001 ffffffffffffffff 0000000107 00000001 000000026970 0000000161": request.Append(nil),
		"00000003 0000000100000000 ffffffff 00000000":                           (&Packet{Type: Ack, Zxid: 1 << 32}).Append(nil),
		"ffffffffffff0000 0000000000000002 00000003613a31":                      appendGreeting(nil, 2, "a:1"),
		"0000003c 00000001 0000000000000003 0000000000000004 0000000000000006 0000000000000005 00000001 " +
			"5a41425241534541 00000009 0000000000000008": vote.Append(nil),
	} {
		if hex.EncodeToString(got) != strings.ReplaceAll(want, " ", "") {
			t.Errorf("have %x, want %s", got, want)
		}
	}
	if read, err := ReadNotification(bytes.NewReader(vote.Append(nil))); read != vote {
		t.Errorf("have %+v, %v", read, err)
	}
}

// leaderStream is a SNAP with its tree, between two other packets.
func leaderStream(t testing.TB) []byte {
	const headerSize, sealSize = 16, 13
	var file bytes.Buffer
	if err := apache.WriteSnapshot(&file, tree.New(tree.Options{Shards: 1}), nil); err != nil {
		t.Fatal(err)
	}
	stream := (&Packet{Type: Snap}).Append((&Packet{Type: LeaderInfo, Data: make([]byte, 4)}).Append(nil))
	stream = wire.AppendString(append(stream, file.Bytes()[headerSize:file.Len()-sealSize]...), "BenWasHere")
	return (&Packet{Type: NewLeader, Data: []byte("members")}).Append(stream)
}

func readAll(in io.Reader) (all []Packet, err error) {
	err = readPackets(in, apache.Options{Tree: tree.Options{Shards: 1}}, func(packets []Packet) { all = append(all, packets...) })
	return all, err
}

func TestPacketsGoOnAfterATree(t *testing.T) {
	stream := leaderStream(t)
	for _, in := range []io.Reader{bytes.NewReader(stream), iotest.OneByteReader(bytes.NewReader(stream))} {
		all, err := readAll(in)
		if len(all) != 3 || all[1].Tree == nil || string(all[2].Data) != "members" || !errors.Is(err, io.EOF) {
			t.Errorf("have %+v, %v", all, err)
		}
	}
	for cut := range stream {
		if all, _ := readAll(bytes.NewReader(stream[:cut])); len(all) == 3 {
			t.Fatalf("the first %d bytes pass for all", cut)
		}
	}
}

func FuzzQuorumPort(f *testing.F) {
	f.Add(leaderStream(f))
	f.Fuzz(func(t *testing.T, stream []byte) {
		all, _ := readAll(bytes.NewReader(stream))
		for _, p := range all {
			if again, err := ReadPacket(bytes.NewReader(p.Append(nil))); err != nil || again.Zxid != p.Zxid || !bytes.Equal(again.Data, p.Data) {
				t.Fatalf("%+v comes back as %+v, %v", p, again, err)
			}
			if p.Tree != nil {
				_, _ = p.Tree.Finish(p.Zxid, nil) // It may fail, but not panic.
			}
		}
	})
}

func FuzzElectionPort(f *testing.F) {
	f.Add((&Notification{Mark: Mark{Flags: IsSeat}}).Append(appendGreeting(nil, 2, "a:1")))
	f.Add(wire.AppendBuffer([]byte(saslMagic+"\x00\x00\x00\x00"), []byte("token")))
	f.Fuzz(func(t *testing.T, stream []byte) {
		_, _ = readToken(bytes.NewReader(stream)) // It may fail, but not panic.
		in := bytes.NewReader(stream)
		if _, err := readGreeting(in); err != nil {
			return
		}
		n, err := ReadNotification(in)
		n.Members = ""
		if again, _ := ReadNotification(bytes.NewReader(n.Append(nil))); err == nil && again != n {
			t.Fatalf("%+v comes back as %+v", n, again)
		}
	})
}
