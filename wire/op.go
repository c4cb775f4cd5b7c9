package wire

import "strconv"

// Op is a request's opcode.
type Op int32

// The opcodes of ZooKeeper 3.9. A client may not send OpError, OpCreateSession
// or OpDeleteContainer, and OpCheck only inside a multi.
const (
	OpError                Op = -1
	OpCreateSession        Op = -10
	OpCloseSession         Op = -11
	OpCreate               Op = 1
	OpDelete               Op = 2
	OpExists               Op = 3
	OpGetData              Op = 4
	OpSetData              Op = 5
	OpGetACL               Op = 6
	OpSetACL               Op = 7
	OpGetChildren          Op = 8
	OpSync                 Op = 9
	OpPing                 Op = 11
	OpGetChildren2         Op = 12
	OpCheck                Op = 13
	OpMulti                Op = 14
	OpCreate2              Op = 15
	OpReconfig             Op = 16
	OpCheckWatches         Op = 17
	OpRemoveWatches        Op = 18
	OpCreateContainer      Op = 19
	OpDeleteContainer      Op = 20
	OpCreateTTL            Op = 21
	OpMultiRead            Op = 22
	OpAuth                 Op = 100
	OpSetWatches           Op = 101
	OpSASL                 Op = 102
	OpGetEphemerals        Op = 103
	OpGetAllChildrenNumber Op = 104
	OpSetWatches2          Op = 105
	OpAddWatch             Op = 106
	OpWhoAmI               Op = 107
)

// The opcodes that ClickHouse Keeper adds. A server takes them only with zabra.keeper.enabled.
const (
	OpFilteredList      Op = 500
	OpCheckNotExists    Op = 501
	OpCreateIfNotExists Op = 502
	OpRemoveRecursive   Op = 503
	OpCheckStat         Op = 504
	OpTryRemove         Op = 505
	OpListWithDetails   Op = 506
	OpListRecursive     Op = 507
)

var opNames = map[Op]string{
	OpError:                "error",
	OpCreateSession:        "createSession",
	OpCloseSession:         "closeSession",
	OpCreate:               "create",
	OpDelete:               "delete",
	OpExists:               "exists",
	OpGetData:              "getData",
	OpSetData:              "setData",
	OpGetACL:               "getACL",
	OpSetACL:               "setACL",
	OpGetChildren:          "getChildren",
	OpSync:                 "sync",
	OpPing:                 "ping",
	OpGetChildren2:         "getChildren2",
	OpCheck:                "check",
	OpMulti:                "multi",
	OpCreate2:              "create2",
	OpReconfig:             "reconfig",
	OpCheckWatches:         "checkWatches",
	OpRemoveWatches:        "removeWatches",
	OpCreateContainer:      "createContainer",
	OpDeleteContainer:      "deleteContainer",
	OpCreateTTL:            "createTTL",
	OpMultiRead:            "multiRead",
	OpAuth:                 "auth",
	OpSetWatches:           "setWatches",
	OpSASL:                 "sasl",
	OpGetEphemerals:        "getEphemerals",
	OpGetAllChildrenNumber: "getAllChildrenNumber",
	OpSetWatches2:          "setWatches2",
	OpAddWatch:             "addWatch",
	OpWhoAmI:               "whoAmI",
	OpFilteredList:         "filteredList",
	OpCheckNotExists:       "checkNotExists",
	OpCreateIfNotExists:    "createIfNotExists",
	OpRemoveRecursive:      "removeRecursive",
	OpCheckStat:            "checkStat",
	OpTryRemove:            "tryRemove",
	OpListWithDetails:      "listWithDetails",
	OpListRecursive:        "listRecursive",
}

func (o Op) String() string {
	if name, ok := opNames[o]; ok {
		return name
	}
	return "opcode " + strconv.Itoa(int(o))
}
