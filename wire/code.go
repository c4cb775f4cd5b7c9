package wire

import "strconv"

// Code is a reply's error code. Every value but OK is an error.
type Code int32

// The codes of ZooKeeper 3.9. Clients fail on any other, so none may be added.
const (
	OK                         Code = 0
	ErrSystem                  Code = -1
	ErrRuntimeInconsistency    Code = -2
	ErrDataInconsistency       Code = -3
	ErrConnectionLoss          Code = -4
	ErrMarshalling             Code = -5
	ErrUnimplemented           Code = -6
	ErrOperationTimeout        Code = -7
	ErrBadArguments            Code = -8
	ErrUnknownSession          Code = -12
	ErrNewConfigNoQuorum       Code = -13
	ErrReconfigInProgress      Code = -14
	ErrNoNode                  Code = -101
	ErrNoAuth                  Code = -102
	ErrBadVersion              Code = -103
	ErrNoChildrenForEphemerals Code = -108
	ErrNodeExists              Code = -110
	ErrNotEmpty                Code = -111
	ErrSessionExpired          Code = -112
	ErrInvalidACL              Code = -114
	ErrAuthFailed              Code = -115
	ErrSessionMoved            Code = -118
	ErrNotReadOnly             Code = -119
	ErrEphemeralOnLocalSession Code = -120
	ErrNoWatcher               Code = -121
	ErrReconfigDisabled        Code = -123
	ErrAuthRequired            Code = -124
	ErrQuotaExceeded           Code = -125
	ErrThrottled               Code = -127
)

var codeTexts = map[Code]string{
	OK:                         "ok",
	ErrSystem:                  "system error",
	ErrRuntimeInconsistency:    "not run, because an earlier operation failed",
	ErrDataInconsistency:       "data inconsistency",
	ErrConnectionLoss:          "connection lost",
	ErrMarshalling:             "malformed message",
	ErrUnimplemented:           "operation is not available on this server",
	ErrOperationTimeout:        "operation timed out",
	ErrBadArguments:            "arguments are not valid",
	ErrUnknownSession:          "unknown session",
	ErrNewConfigNoQuorum:       "the new membership has no connected quorum",
	ErrReconfigInProgress:      "another reconfig is in progress",
	ErrNoNode:                  "node does not exist",
	ErrNoAuth:                  "insufficient permission",
	ErrBadVersion:              "version does not match",
	ErrNoChildrenForEphemerals: "ephemerals cannot have children",
	ErrNodeExists:              "node already exists",
	ErrNotEmpty:                "node has children",
	ErrSessionExpired:          "session expired",
	ErrInvalidACL:              "ACL is not valid",
	ErrAuthFailed:              "authentication failed",
	ErrSessionMoved:            "session moved to another server",
	ErrNotReadOnly:             "server is read-only",
	ErrEphemeralOnLocalSession: "a local session cannot own ephemerals",
	ErrNoWatcher:               "no such watch",
	ErrReconfigDisabled:        "reconfig is disabled",
	ErrAuthRequired:            "authentication is required",
	ErrQuotaExceeded:           "quota exceeded",
	ErrThrottled:               "operation was throttled",
}

func (c Code) Error() string {
	if text, ok := codeTexts[c]; ok {
		return text
	}
	return "error code " + strconv.Itoa(int(c))
}
