package prepare

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// pipeline takes requests the whole way to their replies, reusing its buffers as a server does.
type pipeline struct {
	*rig
	client       *client
	batch, reply []byte
	applying     tree.Txn
}

func newPipeline(t testing.TB, options Options) *pipeline {
	r := rigOn(t, tree.New(tree.Options{}), options)
	r.tree.Observe(nil)
	p := &pipeline{rig: r, client: r.open()}
	r.drain()
	return p
}

func requests(ops ...op) []Request {
	all := make([]Request, len(ops))
	for i, o := range ops {
		all[i] = Request{Op: o.op, Body: o.body()}
	}
	return all
}

func (p *pipeline) push(requests []Request) {
	p.batch = p.batch[:0]
	for i, r := range requests {
		p.client.seq++
		r.Session, r.Conn, r.Seq = p.client.id, p.client.conn, p.client.seq
		p.batch, _ = p.Prepare(p.batch, &r, p.zxid+wire.Zxid(i+1), p.now)
	}
	rest := p.batch
	for range requests {
		var err error
		p.zxid++
		if rest, err = tree.DecodeTxn(rest, p.zxid, &p.applying); err != nil || p.applying.Code != wire.OK {
			p.Fatal(err, p.applying.Code)
		}
		p.reply = AppendReply(p.reply[:0], 7, &p.applying, p.tree.Apply(&p.applying))
	}
}

var value = strings.Repeat("v", 100)

func TestSetDataAllocatesOnlyItsData(t *testing.T) {
	p := newPipeline(t, Options{EnforceQuota: true})
	p.must(p.client, create("/a"))
	write := requests(setData("/a", value))
	if allocs := testing.AllocsPerRun(100, func() { p.push(write) }); allocs != 1 {
		t.Errorf("%v allocations", allocs)
	}
}

func BenchmarkSetData(b *testing.B) {
	const nodes, batch = 10_000, 100
	p := newPipeline(b, Options{})
	p.must(p.client, create("/benchmark"))
	var writes []Request
	for _, i := range rand.Perm(nodes) {
		path := fmt.Sprintf("/benchmark/node-%09d", i)
		p.push(requests(create(path).holding(value)))
		writes = append(writes, requests(setData(path, value))...)
	}
	b.ReportAllocs()
	b.ResetTimer()
	for i := 0; i < b.N; i += batch {
		p.push(writes[i%nodes:][:batch])
	}
}

// BenchmarkScale times each job beside a tenth of its size.
func BenchmarkScale(b *testing.B) {
	for _, job := range []struct {
		name  string
		size  int
		setUp func(p *pipeline, size int) (repeated []op)
	}{
		{"children", 1_000_000, func(p *pipeline, size int) []op {
			for batch := requests(slices.Repeat([]op{create("/n-").in(wire.ModeSequential)}, 100)...); size > 0; size -= 100 {
				p.push(batch)
			}
			return []op{create("/n-0000000500x"), remove("/n-0000000500x")}
		}},
		{"depth under a quota", 1000, func(p *pipeline, size int) []op {
			path := ""
			for range size - 1 {
				path += "/d"
				p.must(p.client, create(path), create(tree.QuotaPath+path))
			}
			p.must(p.client, setQuota(path+"/d", "countHardLimit=9")...)
			return []op{create(path + "/d"), remove(path + "/d")}
		}},
		{"steps", 40_000, func(_ *pipeline, size int) []op {
			return []op{multi(slices.Repeat([]op{create("/n"), remove("/n")}, size/2)...)}
		}},
		{"ACL entries", 40_000, func(_ *pipeline, size int) []op {
			acl := slices.Repeat(world(31), 2)
			for i := range size {
				acl = append(acl, wire.ACL{Perms: 1, Scheme: "digest", ID: fmt.Sprint("u:", i)})
			}
			return []op{create("/n").guarded(acl), remove("/n")}
		}},
	} {
		for _, size := range []int{job.size / 10, job.size} {
			b.Run(fmt.Sprintf("%s/%d", job.name, size), func(b *testing.B) {
				p := newPipeline(b, Options{EnforceQuota: true})
				repeated := requests(job.setUp(p, size)...)
				for b.Loop() {
					p.push(repeated)
				}
			})
		}
	}
}
