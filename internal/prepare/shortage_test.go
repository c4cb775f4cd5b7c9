package prepare

import (
	"testing"

	"github.com/zabra/zabra/wire"
)

func TestShortageRefusesWhatNeedsRoom(t *testing.T) {
	longer := append(world(wire.PermAll), wire.ACL{Perms: wire.PermRead, Scheme: "ip", ID: "10.0.0.1"})
	for name, test := range map[string]struct {
		write                  op
		needsMemory, needsDisk bool
	}{
		"create":               {create("/b"), true, true},
		"longer data":          {setData("/a", "12345"), true, true},
		"data of equal size":   {setData("/a", "abcd"), false, true},
		"shorter data":         {setData("/a", ""), false, true},
		"a longer ACL":         {setACL("/a", longer), true, true},
		"another permission":   {setACL("/a", world(wire.PermRead)), false, true},
		"delete":               {remove("/a"), false, false},
		"a guarded delete":     {multi(check("/a"), remove("/a")), false, false},
		"a move":               {multi(create("/b").holding("1234"), remove("/a")), false, true},
		"a multi that grows":   {multi(remove("/a"), create("/b"), create("/c")), true, true},
		"the end of a session": {closeSession, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			if NeedsDisk(test.write.op, test.write.body()) != test.needsDisk {
				t.Error("a connection and the leader would disagree")
			}
			for shortage, refused := range map[Shortage]bool{{Memory: true}: test.needsMemory, {Disk: true}: test.needsDisk} {
				r := newRig(t, Options{})
				c := r.open()
				r.must(c, create("/a").holding("1234"))
				r.SetShortage(shortage)
				r.expect(c, create("/a"), wire.ErrNodeExists)
				if refused {
					r.expect(c, test.write, ErrShortage)
					r.SetShortage(Shortage{})
				}
				r.must(c, test.write)
			}
		})
	}
}
