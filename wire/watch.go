package wire

// EventType is the kind of change that a watch reports.
type EventType int32

// The events that a server sends.
const (
	EventCreated EventType = iota + 1
	EventDeleted
	EventDataChanged
	EventChildrenChanged
)

func (t EventType) String() string {
	if t < EventCreated || t > EventChildrenChanged {
		return "None"
	}
	return [...]string{"NodeCreated", "NodeDeleted", "NodeDataChanged", "NodeChildrenChanged"}[t-1]
}

// AppendEvent appends the whole frame of a watch event.
func AppendEvent(b []byte, zxid Zxid, event EventType, path string) []byte {
	const syncConnected int32 = 3
	b, start := BeginReply(b, XidEvent, zxid, OK)
	return EndFrame(AppendString(AppendInt32(AppendInt32(b, event), syncConnected), path), start)
}

// AddWatchMode is the mode of an addWatch request.
type AddWatchMode int32

// The modes of addWatch.
const (
	AddPersistent AddWatchMode = iota
	AddRecursive
)

// WatcherType selects the watches that checkWatches and removeWatches mean.
type WatcherType int32

// The selections of checkWatches and removeWatches.
const (
	WatcherChildren WatcherType = iota + 1
	WatcherData
	WatcherAny
	WatcherPersistent
	WatcherRecursive
)
