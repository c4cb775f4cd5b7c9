package differential

import (
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"path"
	"slices"
	"strings"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

const openACL = "31 world anyone"

// generator makes scripts over so few names that requests keep meeting each other.
// It knows nothing of the tree, so any part of a script is a script too.
type generator struct {
	*rand.Rand
	seed    uint64
	session int
	// dated steers around what ZooKeeper 3.8 does otherwise than 3.9.
	dated bool
	// hardQuota limits a turn to one change, because ZooKeeper leaves writes in
	// flight out of its sums.
	hardQuota bool
	quotaOn   string
}

func generate(seed uint64, operations int, dated bool) (s script) {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), seed: seed, dated: dated}
	for _, p := range []string{"/a", "/a/a", "/a/b", "/b", "/b/a", "/a/a/a"}[:g.IntN(7)] {
		s = append(s, plainCreate(root+p, "early"))
	}
	if g.chance(30) {
		g.hardQuota, g.quotaOn = g.chance(60), pick(g, root, root+"/a", root+"/a/b")
		s = append(s, g.setQuota()...)
	}
	for n := 0; n < operations; n += len(s[len(s)-1].Steps) {
		s = append(s, g.turn())
	}
	return s
}

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// turn puts requests whose replies ZooKeeper sends out of order first, and those
// whose effect it hides from later writes in flight last.
func (g *generator) turn() turn {
	g.session = g.IntN(sessions)
	t := turn{Session: g.session, Reconnect: g.chance(4)}
	switch {
	case g.IntN(150) == 0:
		t.Steps = []step{pick(g, step{Op: opcode(unknownOp)}, step{Op: 10}, auth("world", "anyone"), auth("nonesuch", "x"))}
		return t
	case g.chance(8):
		t.Steps = append(t.Steps, pick(g, auth("digest", "ann:1"), auth("digest", "ann:1"), auth("digest", "bob:2"),
			auth("digest", "bob:wrong"), auth("digest", "colonless"), auth("ip", ""), step{Op: opcode(wire.OpSASL), Data: new("")}))
	}
	if t.Reconnect {
		t.Steps = append(t.Steps, g.setWatches())
	}
	for range pick(g, 1, 1, 2, 4, 8, 16) {
		next := g.step()
		if g.hardQuota && next.writes() && slices.ContainsFunc(t.Steps, step.writes) {
			continue
		}
		t.Steps = append(t.Steps, next)
		if next.op() == wire.OpSetACL {
			return t
		}
	}
	if g.chance(2) {
		t.Steps = append(t.Steps, step{Op: opcode(wire.OpCloseSession)})
	}
	return t
}

func auth(scheme, credentials string) step {
	return step{Op: opcode(wire.OpAuth), Path: scheme, Data: &credentials}
}

func (g *generator) step() step {
	var s step
	switch n := g.IntN(100); {
	case n < 42:
		s = g.change()
	case n < 46:
		s = step{Op: opcode(wire.OpSetACL), Path: g.path(), N: g.version()}
		s.ACL = g.acl(s.Path)
	case n < 76:
		s = g.read()
	case n < 84:
		s = g.watchStep()
	case n < 92:
		return g.multi()
	case n < 95:
		return g.multiRead()
	case n < 96:
		return g.setWatches()
	default:
		return pick(g, step{Op: opcode(wire.OpPing)}, step{Op: opcode(wire.OpWhoAmI)}, step{Op: opcode(wire.OpReconfig)},
			step{Op: opcode(wire.OpSync), Path: g.path()},
			step{Op: opcode(wire.OpGetEphemerals), Path: pick(g, "", " ", "/", root+"/", root+"/s", g.path())})
	}
	if g.chance(3) {
		s.Fault = pick(g, nullPath, invalidUTF, truncated, padded)
	}
	if s.Fault == nullPath && s.op() == wire.OpAddWatch {
		s.Fault = "" // ZooKeeper 3.8 could never close that connection again.
	}
	if g.dated && s.Fault == nullPath && s.op() == wire.OpCheckWatches {
		s.Fault = "" // ZooKeeper 3.8 answers MarshallingError, and 3.9 NoWatcher.
	}
	return s
}

// path picks a node. Those whose name starts with "p" are private: only they may
// lack READ for all, so the rest are safe for setWatches, where ZooKeeper checks no
// permission, and for exists, where 3.8 checks none.
func (g *generator) path() string {
	switch n := g.IntN(100); {
	case n < 3:
		return pick(g, "t", "t/a", root+"/", root+"/a/", root+"//a", "//t", root+"/.", root+"/a/..", root+"/a/../b",
			root+"/\x00", root+"/\x01", root+"/\u007f", root+"/\uf8ff", root+"/\U0001F600", root+"/...", root+"/é 世", root+"/.a")
	case n < 8:
		return ownPath(g.IntN(sessions))
	}
	p := root
	for range pick(g, 1, 1, 1, 2, 2, 3) {
		p += "/" + pick(g, "a", "a", "a", "b", "b", "p")
	}
	if g.chance(8) {
		p = fmt.Sprintf("%s/s%010d", path.Dir(p), g.IntN(8))
	}
	return p
}

// ownPath is watched by one session alone, because checkWatches in ZooKeeper 3.8
// finds other connections' watches too.
func ownPath(session int) string { return fmt.Sprint(root, "/own", session) }

func private(p string) bool { return strings.HasPrefix(path.Base(p), "p") }

func (g *generator) version() int32 { return pick[int32](g, -1, -1, -1, -1, -1, -1, 0, 0, 1, 2, -2) }

func (g *generator) data() *string {
	if g.chance(10) {
		return nil
	}
	return new(strings.Repeat(pick(g, "x", "y", "\x00"), pick(g, 0, 1, 2, 5, 20)))
}

func digest(credentials string) string {
	user, _, _ := strings.Cut(credentials, ":")
	sum := sha1.Sum([]byte(credentials))
	return user + ":" + base64.StdEncoding.EncodeToString(sum[:])
}

func (g *generator) acl(p string) string {
	if g.chance(3) {
		return pick(g, "", "31 world nobody", "31 nonesuch x", "31 digest a", "31 digest a:", "31 digest a:b:c", "31 super",
			"31 ip host", "31 ip 127.0.0.1/33", "31 ip 127.0.0", "31 ip 127.0.0.256", "31 sasl ann", "31 x509 CN=ann", openACL+";31 auth;1 ip x")
	}
	if g.chance(80) && !private(p) {
		return openACL
	}
	var entries []string
	if !private(p) {
		entries = append(entries, fmt.Sprint(g.IntN(32)|int(wire.PermRead), " world anyone"))
	}
	for range 1 + g.IntN(3) {
		entries = append(entries, fmt.Sprint(pick(g, 31, 31, 0, 255, g.IntN(32), g.IntN(32), g.IntN(32)), " ", pick(g,
			"world anyone", "auth", "digest "+digest("ann:1"), "digest "+digest("ann:1"), "digest "+digest("bob:2"), "digest :b", "digest a:b:",
			"ip 127.0.0.1", "ip 127.0.0.0/8", "ip 127.0.0.2", "ip 127.128.0.0/9", "ip 0.0.0.0/0")))
	}
	if g.chance(10) {
		entries = append(entries, entries[0])
	}
	return strings.Join(entries, ";")
}

func (g *generator) change() step {
	switch n := g.IntN(100); {
	case n < 45:
		return g.create()
	case n < 72:
		return step{Op: opcode(wire.OpSetData), Path: g.path(), Data: g.data(), N: g.version()}
	case n < 74:
		return step{Op: opcode(wire.OpDelete), Path: pick(g, "/", "", "/zookeeper", "/zookeeper/config", quotaRoot), N: -1}
	default:
		return step{Op: opcode(wire.OpDelete), Path: g.path(), N: g.version()}
	}
}

// create keeps opcode and mode in agreement, except where both servers refuse.
func (g *generator) create() step {
	s := step{Op: opcode(pick(g, wire.OpCreate, wire.OpCreate2)), Path: g.path(), Data: g.data()}
	mode := pick(g, wire.ModePersistent, wire.ModePersistent, wire.ModePersistent, wire.ModePersistent,
		wire.ModeEphemeral, wire.ModeSequential, wire.ModeEphemeralSequential)
	switch n := g.IntN(100); {
	case n < 8:
		s.Op, mode = opcode(wire.OpCreateContainer), wire.ModeContainer
	case n < 16:
		s.Op, mode = opcode(wire.OpCreateTTL), pick(g, wire.ModeTTL, wire.ModeTTL, wire.ModeSequentialTTL)
		s.TTL = pick[int64](g, 1e7, 1e7, 1e7, 1<<40-1, 1<<40, 0, -1)
	case n < 18:
		mode = pick(g, -1, 7, wire.ModeTTL, wire.ModeSequentialTTL)
	case n < 19:
		s.Op, s.TTL = opcode(wire.OpCreateTTL), 1e7
	}
	if mode.IsSequential() && strings.HasPrefix(s.Path, root+"/") && g.chance(90) {
		s.Path = s.Path[:strings.LastIndex(s.Path, "/")] + pick(g, "/s", "/s", "/")
	} else if !mode.IsSequential() && g.chance(1) {
		s.Path = pick(g, "/", "", "/zookeeper")
	}
	s.N, s.ACL = int32(mode), g.acl(s.Path+"x")
	return s
}

func (g *generator) readPath() string {
	switch {
	case g.quotaOn != "" && g.chance(15):
		return quotaRoot + g.quotaOn + "/zookeeper_stats"
	case g.chance(10):
		return pick(g, root, root, root, root, "/", "", "/zookeeper", "/missing")
	}
	return g.path()
}

func (g *generator) read() step {
	op := pick(g, wire.OpExists, wire.OpExists, wire.OpGetData, wire.OpGetData, wire.OpGetChildren, wire.OpGetChildren2,
		wire.OpGetACL, wire.OpGetAllChildrenNumber)
	s := step{Op: opcode(op), Path: g.readPath()}
	if op == wire.OpGetAllChildrenNumber && s.Path == "" {
		s.Path = "/" // Under its empty name, ZooKeeper counts the root as its own child.
	}
	if g.dated && op == wire.OpExists && private(s.Path) {
		s.Op = opcode(wire.OpGetData)
	}
	s.Watch = op != wire.OpGetACL && op != wire.OpGetAllChildrenNumber && g.watchKind(s.Path) == oneShot && g.chance(60)
	return s
}

type watchKind int

const (
	unwatched watchKind = iota
	oneShot
	persistent
	recursive
)

// watchKind picks a kind of watch. For ZooKeeper 3.8, where a second kind replaces
// the first, a session sets only one kind on a path.
func (g *generator) watchKind(p string) watchKind {
	if !g.dated {
		return pick(g, oneShot, oneShot, oneShot, persistent, recursive)
	}
	if strings.HasPrefix(p, root+"/own") {
		if p == ownPath(g.session) {
			return oneShot
		}
		return unwatched
	}
	kinds := []watchKind{oneShot, oneShot, oneShot, persistent, recursive}
	return kinds[crc32.ChecksumIEEE(fmt.Append(nil, g.seed, g.session, p))%uint32(len(kinds))]
}

func (g *generator) watchStep() step {
	p := g.readPath()
	switch kind := g.watchKind(p); {
	case g.chance(3):
		return step{Op: opcode(pick(g, wire.OpAddWatch, wire.OpCheckWatches, wire.OpRemoveWatches)), Path: p, N: pick[int32](g, -1, 6)}
	case kind >= persistent && g.chance(80):
		return step{Op: opcode(wire.OpAddWatch), Path: p, N: int32(kind - persistent)}
	case !g.dated && g.chance(60):
		return step{Op: opcode(pick(g, wire.OpCheckWatches, wire.OpRemoveWatches)), Path: p, N: 1 + g.Int32N(5)}
	case kind >= persistent:
		return step{Op: opcode(wire.OpRemoveWatches), Path: p, N: int32(wire.WatcherAny)}
	case g.chance(40):
		return step{Op: opcode(wire.OpCheckWatches), Path: ownPath(g.session), N: 1 + g.Int32N(3)}
	case g.chance(30):
		return step{Op: opcode(pick(g, wire.OpExists, wire.OpGetChildren)), Path: ownPath(g.session), Watch: true}
	default:
		return step{Op: opcode(wire.OpRemoveWatches), Path: p, N: 1 + g.Int32N(3)}
	}
}

func (g *generator) setWatches() step {
	w := new(testbed.Watches)
	for range g.IntN(10) {
		p := g.path()
		lists := map[watchKind]*[]string{oneShot: pick(g, &w.Data, &w.Exist, &w.Child), persistent: &w.Persistent, recursive: &w.Recursive}
		if list := lists[g.watchKind(p)]; list != nil && !private(p) {
			*list = append(*list, p)
		}
	}
	return step{Op: opcode(wire.OpSetWatches), N: pick[int32](g, 0, 1, 5, 20), Watches: w}
}

func (g *generator) multi() step {
	s := step{Op: opcode(wire.OpMulti)}
	for range pick(g, 0, 1, 1, 2, 2, 3, 5) {
		part := g.change()
		if n := len(s.Parts); n > 0 && g.chance(60) && strings.HasPrefix(s.Parts[n-1].Path, root+"/") {
			part = g.followUp(s.Parts[n-1].Path)
		}
		if !modeFits(part) && (g.dated || part.op() == wire.OpCreateTTL) || g.chance(20) || g.hardQuota && len(s.Parts) > 0 {
			part = step{Op: opcode(wire.OpCheck), Path: g.path(), N: g.version()}
		}
		s.Parts = append(s.Parts, part)
	}
	return g.spoil(s, wire.OpGetData)
}

// modeFits is false of creates that ZooKeeper 3.8 and 3.9 refuse differently in a multi,
// and of a createTTL without a TTL mode, which 3.9.4 carries out there.
func modeFits(s step) bool {
	switch mode := wire.CreateMode(s.N); s.op() {
	case wire.OpCreate, wire.OpCreate2:
		return mode >= wire.ModePersistent && mode <= wire.ModeContainer
	case wire.OpCreateTTL:
		return mode.HasTTL()
	default:
		return true
	}
}

// followUp depends on an earlier part of the same multi.
func (g *generator) followUp(p string) step {
	return pick(g,
		step{Op: opcode(wire.OpCreate), Path: p + "/a", Data: g.data(), ACL: openACL},
		step{Op: opcode(wire.OpCreate), Path: p, ACL: openACL},
		step{Op: opcode(wire.OpSetData), Path: p, Data: g.data(), N: g.version()},
		step{Op: opcode(wire.OpSetData), Path: p, Data: g.data(), N: -1},
		step{Op: opcode(wire.OpDelete), Path: p, N: g.version()})
}

func (g *generator) multiRead() step {
	s := step{Op: opcode(wire.OpMultiRead)}
	for range g.IntN(5) {
		s.Parts = append(s.Parts, step{Op: opcode(pick(g, wire.OpGetData, wire.OpGetChildren)), Path: g.readPath(), Watch: g.chance(30)})
	}
	return g.spoil(s, wire.OpCheck)
}

// spoil now and then cuts a multi short, or adds a part that does not belong.
func (g *generator) spoil(s step, foreign wire.Op) step {
	if g.chance(2) {
		s.Fault = truncated
	} else if g.chance(2) {
		s.Parts = append(s.Parts, step{Op: opcode(pick(g, foreign, wire.OpExists, wire.OpSetACL)), Path: root})
	}
	return s
}

// setQuota does what zkCli's setquota does.
func (g *generator) setQuota() (s script) {
	limits := fmt.Sprintf("count=%d,bytes=%d", pick(g, -1, 3), pick(g, -1, 20))
	if g.hardQuota {
		limits = fmt.Sprintf("count=-1,bytes=-1=;byteHardLimit=%d;countHardLimit=%d", pick(g, -1, 10, 60), pick(g, -1, 3, 8))
	}
	p := quotaRoot
	for name := range strings.SplitSeq(g.quotaOn[1:], "/") {
		p += "/" + name
		s = append(s, plainCreate(p, ""))
	}
	return append(s, plainCreate(p+"/zookeeper_limits", limits), plainCreate(p+"/zookeeper_stats", "count=0,bytes=0"))
}

func plainCreate(p, data string) turn {
	return turn{Steps: []step{{Op: opcode(wire.OpCreate), Path: p, Data: &data, ACL: openACL}}}
}
