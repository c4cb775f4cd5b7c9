package replica

import (
	"bytes"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// mailbox is a link that the test carries by hand.
type mailbox struct {
	noLinks
	sent [][]byte
}

func (m *mailbox) Send(_ wire.ServerID, parts ...[]byte) {
	m.sent = append(m.sent, bytes.Join(parts, nil))
}
func (m *mailbox) SendExpress(to wire.ServerID, parts ...[]byte) { m.Send(to, parts...) }
func (m *mailbox) Level(wire.ServerID) wire.FeatureLevel         { return feature.Highest }

// exchange runs two cores until they have nothing more to say.
func exchange(cores [2]*Core) {
	for busy := true; busy; {
		busy = false
		for i, c := range cores {
			c.runAlone()
			box := c.env.Links.(*mailbox)
			for _, message := range box.sent {
				cores[1-i].Receive(c.options.ID, message)
				busy = true
			}
			box.sent = nil
		}
	}
}

// FuzzMessage offers any message to a leader and to its follower.
func FuzzMessage(f *testing.F) {
	members, err := member.ParseText("server.1=a.invalid:1:2\nserver.2=b.invalid:1:2\nversion=0")
	if err != nil {
		f.Fatal(err)
	}
	for kind := msgRequests; kind <= msgConfirmation; kind++ {
		f.Add(byte(kind), append(bytes.Repeat([]byte{1}, 16), members.Text()...))
	}
	f.Fuzz(func(t *testing.T, kind byte, rest []byte) {
		var cores [2]*Core
		for i := range cores {
			cores[i], err = NewCore(Options{
				ID: wire.ServerID(i + 1), Members: members, Reconfig: true, Clients: &recorder{answers: map[tree.ConnID]int{}},
				Store: store.Options{FS: vfs.NewMem(1), DataDir: "/data", SegmentSize: 512, Tree: tree.Options{Shards: 1}},
			}, Env{Links: &mailbox{}, Now: func() time.Time { return time.Unix(1, 0) }})
			if err != nil {
				t.Fatal(err)
			}
			cores[i].LinkUp(wire.ServerID(2 - i))
		}
		exchange(cores)
		for i, c := range cores {
			if !c.standing.serving {
				t.Fatalf("not serving: %+v", c.Status())
			}
			c.Receive(wire.ServerID(2-i), append([]byte{kind | byte(msgRequests)}, rest...))
		}
		exchange(cores)
		for _, c := range cores {
			if err := c.Err(); err != nil {
				t.Fatal(err)
			}
		}
	})
}
