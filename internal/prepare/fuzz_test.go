package prepare

import (
	"bytes"
	"slices"
	"testing"

	"github.com/zabra/zabra/internal/auth"
	"github.com/zabra/zabra/wire"
)

// FuzzRequests feeds a leader arbitrary bytes. Whatever it takes must decode,
// apply, be answered, and leave a tree that survives a snapshot.
func FuzzRequests(f *testing.F) {
	for _, ops := range [][]op{
		{create("/q/a").holding("x"), setData("/q/a", "yy"), setACL("/q/a", []wire.ACL{{Perms: 3, Scheme: "auth"}}), remove("/q/a")},
		{multi(create("/s").in(wire.ModeEphemeralSequential), check("/q"), create("/t").living(1), remove("/e")), closeSession},
		{create("/c").as(wire.OpCreateContainer).guarded([]wire.ACL{{Perms: 31, Scheme: "ip", ID: "::1/64"}})},
		{setData("/zookeeper/quota/q/zookeeper_limits", "bytes=1"), remove("/zookeeper/quota/q/zookeeper_stats")},
		{{op: OpResumeSession, raw: OpenBody(1, [16]byte{101, 1, 2, 3})}},
	} {
		var batch []byte
		c := client{id: 101, conn: 1, ids: []auth.Identity{{Scheme: "digest", ID: "u:h"}}}
		for _, o := range ops {
			batch = AppendRequest(batch, c.next(o))
		}
		f.Add(batch)
	}
	f.Fuzz(func(t *testing.T, batch []byte) {
		r := newRig(t, Options{TTL: true, EnforceQuota: true})
		c := r.open()
		r.must(c, append(setQuota("/q", "countHardLimit=3"), create("/q"), create("/e").in(wire.ModeEphemeral))...)
		for len(batch) > 0 {
			var request Request
			rest, err := DecodeRequest(batch, &request)
			if err != nil {
				break
			}
			if !bytes.Equal(slices.Concat(AppendRequest(nil, &request), rest), batch) {
				t.Fatalf("%+v does not encode as it came", request)
			}
			if batch = rest; request.Seq != 0 { // Help the fuzzer past the fence.
				c.seq++
				request.Session, request.Conn, request.Seq = c.id, c.conn, c.seq
			}
			r.submit(&request)
		}
		for _, path := range r.ReapCandidates(r.now) {
			r.reap(path)
		}
		r.drain()
		requireSame(t, load(t, copyOf(r.tree), nil, r.zxid), r.tree)
	})
}
