package differential

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

// transcript is what a server said, without what two servers may say differently.
type transcript struct {
	lines    []string
	outcomes map[string]int // how often each opcode, code and event came up
	zxids    names[wire.Zxid]
	owners   names[wire.SessionID]
	times    map[wire.Zxid]int64
}

func newTranscript() transcript {
	return transcript{outcomes: map[string]int{}, zxids: names[wire.Zxid]{}, owners: names[wire.SessionID]{}, times: map[wire.Zxid]int64{}}
}

// names numbers values in order of first appearance. Zero stays zero.
type names[T ~int64] map[T]int

func (n names[T]) name(value T) int {
	if value != 0 && n[value] == 0 {
		n[value] = len(n) + 1
	}
	return n[value]
}

func (t *transcript) addf(format string, args ...any) {
	t.lines = append(t.lines, fmt.Sprintf(format, args...))
}

func (t *transcript) addResult(session int, s step, r testbed.Result) {
	for i, part := range r.Parts {
		// ZooKeeper 3.8 answers a create2 in a multi as a create.
		if i < len(s.Parts) && s.Parts[i].op() == wire.OpCreate2 && part.Op == wire.OpCreate2 {
			r.Parts[i] = testbed.Result{Op: wire.OpCreate, Path: part.Path}
		}
	}
	zxid := ""
	if s.writes() && r.Err() == nil {
		zxid = fmt.Sprint(" z", t.zxids.name(r.Zxid))
	}
	t.addf("%d %v %q:%s%s", session, s.op(), s.Path, zxid, t.describe(r))
	if r.Err() == nil {
		t.outcomes[r.Op.String()]++
	} else {
		t.outcomes[r.Err().Error()]++
	}
}

func (t *transcript) describe(r testbed.Result) string {
	var b strings.Builder
	add := func(present bool, format string, value any) {
		if present {
			fmt.Fprintf(&b, format, value)
		}
	}
	add(r.Code != wire.OK, " error %d", int32(r.Code))
	add(r.Path != "", " path %q", echoed(r.Path))
	add(r.Data != nil, " data %q", r.Data)
	add(r.ACL != nil, " acl %s", describeACL(r.ACL))
	add(r.Names != nil, " %q", slices.Sorted(slices.Values(r.Names)))
	add(r.Count != 0, " count %d", r.Count)
	add(r.Stat != wire.Stat{}, " %s", t.describeStat(r.Stat))
	for _, part := range r.Parts {
		fmt.Fprintf(&b, " (%v%s)", part.Op, t.describe(part))
	}
	return b.String()
}

// echoed cuts a path at the first character that ZooKeeper garbles when it repeats
// one: invalid UTF-8, or anything above U+FFFF. No node has such a name.
func echoed(path string) string {
	if at := strings.IndexFunc(path, func(r rune) bool { return r >= utf8.RuneError }); at >= 0 {
		return path[:at] + "?"
	}
	return path
}

// describeACL sorts each run of entries that one "auth" entry could have become,
// because ZooKeeper takes a connection's identities in the order of a hash table.
func describeACL(acl []wire.ACL) string {
	var entries []string
	run := 0
	for i, a := range acl {
		if a.Scheme != "digest" || acl[run].Scheme != a.Scheme || acl[run].Perms != a.Perms {
			run = i
		}
		entries = append(entries, fmt.Sprintf("%d %s %s", a.Perms, a.Scheme, a.ID))
		slices.Sort(entries[run:])
	}
	return strings.Join(entries, ";")
}

func (t *transcript) describeStat(s wire.Stat) string {
	return fmt.Sprintf("{c=%s m=%s p=z%d v=%d cv=%d av=%d owner=%d length=%d children=%d}",
		t.moment(s.Czxid, s.Ctime), t.moment(s.Mzxid, s.Mtime), t.zxids.name(s.Pzxid),
		s.Version, s.Cversion, s.Aversion, t.owners.name(s.EphemeralOwner), s.DataLength, s.NumChildren)
}

// moment names a zxid, and shows its time only if that is odd: a transaction has one time.
func (t *transcript) moment(zxid wire.Zxid, millis int64) string {
	name := "z" + strconv.Itoa(t.zxids.name(zxid))
	if known, ok := t.times[zxid]; ok && known != millis || (zxid == 0) != (millis == 0) {
		return fmt.Sprint(name, "@", millis)
	}
	t.times[zxid] = millis
	return name
}

// firstDifference describes where two transcripts part, or returns "".
func firstDifference(got, want []string) string {
	got, want = append(slices.Clip(got), "(the end)"), append(slices.Clip(want), "(the end)")
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			return fmt.Sprintf("line %d of the transcript is\n\t%s\nbut ZooKeeper's is\n\t%s", i+1, got[i], want[i])
		}
	}
	return ""
}
