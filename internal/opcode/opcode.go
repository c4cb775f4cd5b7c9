// Package opcode describes each request that a client may send.
//
// A new one is a constant in package wire, a row here, and a function: in
// prepare's table of checks for a write, or in conn's table of answers for any other.
package opcode

import (
	"github.com/zabra/zabra/internal/keeper"
	"github.com/zabra/zabra/wire"
)

// Route is how a request is served when it comes alone.
type Route uint8

// The routes.
const (
	Unknown Route = iota // the connection is closed
	Write                // by the leader
	Sync                 // here, once this member has caught up
	Quick                // at once, or by the applier behind its connection's writes
	Sized                // as Quick if it asks for little, and otherwise as Slow
	Alone                // when its connection has nothing pending
	Slow                 // as Alone, on a goroutine of its own
)

// Fields are those that a request's body begins with.
type Fields uint16

// The fields, in the order of their bytes.
const (
	Path Fields = 1 << iota
	Data
	ACL
	Mode
	TTL
	Version
	Stat
	Limit
	Watch
	Filter
	Details // whether to add each child's Stat, and its data
)

// Traits are what else the server needs to know.
type Traits uint16

// The traits.
const (
	InMulti Traits = 1 << iota
	InMultiRead
	// InKeeperMultiRead may be a part only of Keeper's form.
	InKeeperMultiRead
	Creates
	Deletes
	Checks
	// Lists returns names, and then the node's Stat if it has ReturnsStat.
	Lists
	ReturnsStat
	// Unlimited keeps, proves or ends a session, so no operator's limit holds it back.
	Unlimited
	// KeeperAlone comes alone only to a server that answers as Keeper.
	KeeperAlone
)

// Row describes one opcode.
type Row struct {
	Route  Route
	Fields Fields
	Traits Traits
	// Flag is the one that allows an opcode which only Keeper has.
	Flag keeper.Flags
	// Short is its name in the list of connections.
	Short string
	// Audited is the audit log's name for a failure, if that is not the opcode's own.
	Audited string
}

// Is reports whether the opcode has any of these traits.
func (r *Row) Is(traits Traits) bool { return r.Traits&traits != 0 }

// Has reports whether the body has this field.
func (r *Row) Has(field Fields) bool { return r.Fields&field != 0 }

const (
	newNode = Path | Data | ACL | Mode
	lowest  = wire.OpCloseSession
)

var rows = map[wire.Op]*Row{
	wire.OpCreate:          {Route: Write, Fields: newNode, Traits: InMulti | Creates, Short: "CREA"},
	wire.OpCreate2:         {Route: Write, Fields: newNode, Traits: InMulti | Creates | ReturnsStat, Short: "CREA", Audited: "create"},
	wire.OpCreateContainer: {Route: Write, Fields: newNode, Traits: InMulti | Creates | ReturnsStat, Short: "CREA", Audited: "create"},
	wire.OpCreateTTL:       {Route: Write, Fields: newNode | TTL, Traits: InMulti | Creates | ReturnsStat, Short: "CREA", Audited: "create"},
	wire.OpDelete:          {Route: Write, Fields: Path | Version, Traits: InMulti | Deletes, Short: "DELE"},
	wire.OpSetData:         {Route: Write, Fields: Path | Data | Version, Traits: InMulti | ReturnsStat, Short: "SETD"},
	wire.OpSetACL:          {Route: Write, Fields: Path | ACL | Version, Traits: ReturnsStat, Short: "SETA", Audited: "setAcl"},
	wire.OpMulti:           {Route: Write, Short: "MULT", Audited: "multiOperation"},
	wire.OpReconfig:        {Route: Write, Short: "RECO"},
	wire.OpCloseSession:    {Route: Write, Traits: Unlimited, Short: "CLOS"},
	wire.OpSync:            {Route: Sync, Fields: Path, Short: "SYNC"},

	wire.OpPing:                 {Route: Quick, Traits: Unlimited, Short: "PING"},
	wire.OpGetData:              {Route: Quick, Fields: Path | Watch, Traits: InMultiRead | ReturnsStat, Short: "GETD"},
	wire.OpExists:               {Route: Quick, Fields: Path | Watch, Traits: InKeeperMultiRead | ReturnsStat, Short: "EXIS"},
	wire.OpGetChildren:          {Route: Quick, Fields: Path | Watch, Traits: InMultiRead | Lists, Short: "GETC"},
	wire.OpGetChildren2:         {Route: Quick, Fields: Path | Watch, Traits: InKeeperMultiRead | Lists | ReturnsStat, Short: "GETC"},
	wire.OpCheck:                {Route: Quick, Fields: Path | Version, Traits: InMulti | Checks | KeeperAlone, Short: "CHEC"},
	wire.OpMultiRead:            {Route: Sized, Short: "MLTR"},
	wire.OpGetACL:               {Route: Alone, Fields: Path, Short: "GETA"},
	wire.OpAddWatch:             {Route: Alone, Fields: Path, Short: "ADDW"},
	wire.OpCheckWatches:         {Route: Alone, Fields: Path, Short: "CHKW"},
	wire.OpRemoveWatches:        {Route: Alone, Fields: Path, Short: "REMW"},
	wire.OpSetWatches:           {Route: Alone, Short: "SETW"},
	wire.OpSetWatches2:          {Route: Alone, Short: "STW2"},
	wire.OpWhoAmI:               {Route: Alone, Short: "HOMI"},
	wire.OpGetEphemerals:        {Route: Slow, Short: "GETE"},
	wire.OpGetAllChildrenNumber: {Route: Slow, Fields: Path, Short: "GETACN"},
	wire.OpAuth:                 {Route: Slow, Traits: Unlimited},
	wire.OpSASL:                 {Route: Slow, Traits: Unlimited},

	wire.OpCreateIfNotExists: {Route: Write, Fields: newNode, Traits: InMulti | Creates, Flag: keeper.CreateIfNotExists, Short: "CREA", Audited: "create"},
	wire.OpTryRemove:         {Route: Write, Fields: Path | Version, Traits: InMulti | Deletes, Flag: keeper.TryRemove, Short: "DELE", Audited: "delete"},
	wire.OpRemoveRecursive:   {Route: Write, Fields: Path | Limit, Traits: InMulti | Deletes, Flag: keeper.RemoveRecursive, Short: "DELE", Audited: "delete"},
	wire.OpCheckNotExists:    {Route: Quick, Fields: Path | Version, Traits: InMulti | Checks, Flag: keeper.CheckNotExists, Short: "CHEC"},
	wire.OpCheckStat:         {Route: Quick, Fields: Path | Version | Stat, Traits: InMulti | Checks, Flag: keeper.CheckStat, Short: "CHEC"},
	wire.OpFilteredList:      {Route: Sized, Fields: Path | Watch | Filter, Traits: InKeeperMultiRead | Lists | ReturnsStat, Flag: keeper.FilteredList, Short: "GETC"},
	wire.OpListWithDetails:   {Route: Slow, Fields: Path | Watch | Filter | Details, Traits: InKeeperMultiRead | Lists | ReturnsStat, Flag: keeper.ListWithStatAndData, Short: "GETC"},
	wire.OpListRecursive:     {Route: Slow, Fields: Path | Limit, Traits: InKeeperMultiRead | Lists, Flag: keeper.GetChildrenRecursive, Short: "GETC"},
}

// byOffset spares each request a search of the map.
var byOffset = func() (index []*Row) {
	for op, row := range rows {
		for len(index) <= int(op-lowest) {
			index = append(index, &unknown)
		}
		index[op-lowest] = row
	}
	return index
}()

var unknown Row

// Of returns an empty row for an opcode that no client may send.
func Of(op wire.Op) *Row {
	if offset := uint(uint32(op - lowest)); offset < uint(len(byOffset)) {
		return byOffset[offset]
	}
	return &unknown
}
