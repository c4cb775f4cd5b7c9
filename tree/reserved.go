package tree

import "github.com/zabra/zabra/wire"

// IsReserved reports whether path is one of the four nodes that cannot be deleted.
func IsReserved(path string) bool {
	return path == "/" || path == SystemPath || path == QuotaPath || path == ConfigPath
}

// reservedNodes are as ZooKeeper makes them, down to the config node's aversion.
func reservedNodes() [4]Node {
	open := []wire.ACL{{Perms: wire.PermAll, Scheme: "world", ID: "anyone"}}
	readable := []wire.ACL{{Perms: wire.PermRead, Scheme: "world", ID: "anyone"}}
	return [...]Node{
		{Path: "/", Data: []byte{}, ACL: open},
		{Path: SystemPath, Data: []byte{}, ACL: open},
		{Path: QuotaPath, Data: []byte{}, ACL: open},
		{Path: ConfigPath, Data: []byte{}, ACL: readable, Aversion: -1},
	}
}
