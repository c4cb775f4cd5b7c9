package migrate

import "github.com/zabra/zabra/tree"

// ForgetMembership empties /zookeeper/config. With reconfig on it would otherwise
// win over the config files, and send the members to the old deployment's addresses.
func ForgetMembership(t *tree.Tree) {
	node := t.Peek(tree.ConfigPath).Node()
	if len(node.Data) > 0 {
		t.Apply(&tree.Txn{
			Zxid: t.Applied(), Time: node.Mtime,
			Effects: []tree.Effect{{Kind: tree.SetData, Path: tree.ConfigPath, Data: []byte{}, Version: node.Version}},
		})
	}
}
