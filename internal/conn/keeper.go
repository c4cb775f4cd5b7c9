package conn

import (
	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/internal/keeper"
	"github.com/zabra/zabra/internal/opcode"
	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// Keeper reports whether this server answers as ClickHouse Keeper does now, and
// with which flags. It takes no lock.
func (h *Hub) Keeper() (flags keeper.Flags, on bool) {
	if !h.options.Keeper {
		return 0, false
	}
	if t := h.tree.Load(); t == nil || t.FeatureLevel() < feature.Keeper || h.options.Seated != nil && h.options.Seated() {
		return 0, false
	}
	return h.options.KeeperFlags, true
}

func (h *Hub) hasKeeper(wanted keeper.Flags) bool {
	flags, on := h.Keeper()
	return on && flags.Has(wanted)
}

// settleForm knows ClickHouse by its first request. A later read of those
// nodes must not count, or a Java program that made one would lose its multiReads.
func (c *Conn) settleForm(r *request) {
	if opcode.Of(r.op).Is(opcode.Unlimited) {
		return
	}
	c.formSettled = true
	if path, _ := onlyPath(r.body); r.op == wire.OpGetData && (path == keeper.FlagsPath || path == keeper.APIVersionPath) {
		c.keeperForm = c.keeperForm || c.hub.hasKeeper(0)
	}
}

// keeperData returns nil unless path is one of the nodes that the server answers for itself.
func (h *Hub) keeperData(path string) []byte {
	if flags, on := h.Keeper(); on {
		return flags.Node(path, h.options.Limits.Frame.Value)
	}
	return nil
}

// discover fills in a getData or exists of one of those nodes. One that is stored at
// its path is hidden from ClickHouse alone, which must get this server's true flags.
func (c *Conn) discover(part *readPart, stored *tree.View) (found bool) {
	if !keeper.Owns(part.path) || opcode.Of(part.op).Is(opcode.Lists) || stored.Exists() && !c.keeperForm {
		return false
	}
	data := c.hub.keeperData(part.path)
	if data == nil {
		return false
	}
	part.data, part.stat, part.watched = data, wire.Stat{DataLength: int32(len(data))}, false
	return true
}

// refusesUnderKeeper turns down a write at or under /keeper, unless that was someone's
// node before. Then it only keeps the server's own nodes from being stored.
func (c *Conn) refusesUnderKeeper(op wire.Op, path string) bool {
	stored := c.tree.View(keeper.Root)
	defer stored.Release()
	return !stored.Exists() || c.hub.keeperData(path) != nil && !opcode.Of(op).Is(opcode.Deletes)
}

// adaptToKeeper returns the opcode to forward, or the code of a refusal.
func (c *Conn) adaptToKeeper(p *pendingRequest) (forwarded wire.Op, code wire.Code) {
	needs := prepare.NeedsOf(p.op, p.body, c.refusesUnderKeeper)
	switch {
	case needs.Refused && c.hub.hasKeeper(0):
		return p.op, wire.ErrBadArguments
	case needs.Flags == 0, p.op == wire.OpMulti && !c.hub.hasKeeper(needs.Flags):
		return p.op, wire.OK
	}
	p.keepers, p.size = true, p.size+needs.Work
	if p.op == wire.OpMulti {
		return prepare.OpKeeperMulti, wire.OK
	}
	return p.op, wire.OK
}

// check answers one of the three checks that came alone.
func (c *Conn) check(r request) bool {
	check, code := prepare.DecodeCheck(r.op, r.body)
	if code != wire.OK {
		c.reply(r.xid, code)
		return true
	}
	node := c.tree.View(check.Path())
	defer node.Release()
	var stat wire.Stat
	if code = c.access(&node, wire.PermRead); code == wire.OK {
		stat = node.Stat()
	}
	c.reply(r.xid, check.Verdict(code, &stat))
	return true
}
