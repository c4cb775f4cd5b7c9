package prepare

import (
	"bytes"
	"strconv"
	"time"

	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

type usage struct{ count, bytes int64 }

func (u usage) plus(v usage) usage { return usage{u.count + v.count, u.bytes + v.bytes} }

func (u usage) negated() usage { return usage{-u.count, -u.bytes} }

// quotaLedger holds what transactions in flight add to each quota's usage. A
// quota and its limits count from when their own nodes are applied.
type quotaLedger struct {
	pending   map[*tree.Quota]usage
	charges   queue[quotaCharge]
	enclosing []*tree.Quota // of the path in hand
	warnedAt  int64

	// The limits last parsed, and the text that they came from, which never changes.
	text   []byte
	limits quotaLimits
}

type quotaCharge struct {
	quota *tree.Quota
	usage usage
}

func (l *quotaLedger) add(quota *tree.Quota, change usage) {
	if l.pending[quota] = l.pending[quota].plus(change); l.pending[quota] == (usage{}) {
		delete(l.pending, quota)
	}
}

func (l *quotaLedger) record(zxid wire.Zxid, change usage) {
	for _, quota := range l.enclosing {
		l.add(quota, change)
		l.charges.push(zxid, quotaCharge{quota, change})
	}
}

func (l *quotaLedger) forget(applied wire.Zxid) {
	for c, ok := l.charges.popThrough(applied); ok; c, ok = l.charges.popThrough(applied) {
		l.add(c.quota, c.usage.negated())
	}
}

func (l *quotaLedger) rollBack(zxid wire.Zxid) {
	for c, ok := l.charges.popNewest(zxid); ok; c, ok = l.charges.popNewest(zxid) {
		l.add(c.quota, c.usage.negated())
	}
}

// charge counts a change at path toward every quota above it, unless the nearest
// one that has limits refuses it.
func (p *Preparer) charge(path string, change usage) wire.Code {
	if !p.options.EnforceQuota || change == (usage{}) {
		return wire.OK
	}
	l := &p.quotas
	l.enclosing = p.tree.PeekQuotas(l.enclosing[:0], path)
	for i := len(l.enclosing) - 1; i >= 0; i-- {
		if limits := p.tree.Peek(l.enclosing[i].LimitsPath); limits.Exists() {
			if !p.within(l.enclosing[i], l.limitsOf(limits.Data()), change) {
				return wire.ErrQuotaExceeded
			}
			break
		}
	}
	l.record(p.txn.Zxid, change)
	return wire.OK
}

// refund counts a deletion, which no quota refuses.
func (p *Preparer) refund(path string, freed usage) {
	if p.options.EnforceQuota {
		p.quotas.enclosing = p.tree.PeekQuotas(p.quotas.enclosing[:0], path)
		p.quotas.record(p.txn.Zxid, freed.negated())
	}
}

func (p *Preparer) within(quota *tree.Quota, limits quotaLimits, change usage) bool {
	after := usage{quota.Count, quota.Bytes}.plus(p.quotas.pending[quota]).plus(change)
	return (change.count == 0 || p.withinLimit(quota, "nodes", after.count, limits.count)) &&
		(change.bytes == 0 || p.withinLimit(quota, "bytes", after.bytes, limits.bytes))
}

const quotaWarningInterval = 10 * time.Second

func (p *Preparer) withinLimit(quota *tree.Quota, unit string, used int64, l limit) bool {
	value, hard := l.soft, l.hard >= 0
	if hard {
		value = l.hard
	}
	if value < 0 || used <= value {
		return true
	}
	since := p.txn.Time - p.quotas.warnedAt
	if p.quotas.warnedAt == 0 || since < 0 || since >= quotaWarningInterval.Milliseconds() {
		p.quotas.warnedAt = p.txn.Time
		p.options.Logger.Warn("quota exceeded", "path", quota.Path, unit, used, "limit", value, "refused", hard, "session", p.txn.Session)
	}
	return !hard
}

// limit is negative where there is none. A hard limit replaces the soft one.
type limit struct{ soft, hard int64 }

type quotaLimits struct{ count, bytes limit }

// limitsOf spares each write in a busy subtree the parsing of the same text.
func (l *quotaLedger) limitsOf(text []byte) quotaLimits {
	if len(text) == 0 || len(text) != len(l.text) || &text[0] != &l.text[0] {
		l.text, l.limits = text, parseLimits(text)
	}
	return l.limits
}

// parseLimits reads what zkCli's setquota writes, stray = and all:
//
//	count=-1,bytes=-1=;byteHardLimit=1000;countHardLimit=10
//
// What it cannot read is no limit.
func parseLimits(text []byte) quotaLimits {
	limits := quotaLimits{limit{-1, -1}, limit{-1, -1}}
	for pair := range bytes.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ';' }) {
		key, digits, _ := bytes.Cut(pair, []byte("="))
		value, err := strconv.ParseInt(string(bytes.Trim(digits, "= \t\r\n")), 10, 64)
		if err != nil {
			continue
		}
		switch string(bytes.TrimSpace(key)) {
		case "count":
			limits.count.soft = value
		case "bytes":
			limits.bytes.soft = value
		case "countHardLimit":
			limits.count.hard = value
		case "byteHardLimit":
			limits.bytes.hard = value
		}
	}
	return limits
}
