package scenario

import "github.com/zabra/zabra/benchmarks/internal/load"

// tree describes the nodes that a load works on.
type tree struct{ nodes, perParent, nameSize, valueSize int }

var (
	usualTree    = tree{nodes: usualNodes, perParent: perParent, valueSize: valueSize}
	shortParents = tree{nodes: 2000, perParent: 20, nameSize: 13, valueSize: valueSize}
	longParents  = tree{nodes: 100_000, perParent: perParent, nameSize: 13, valueSize: valueSize}
	hugeParent   = tree{nodes: million, perParent: million, valueSize: valueSize}
	largeValues  = tree{nodes: 2000, perParent: perParent, valueSize: 10 << 10}
	hugeValues   = tree{nodes: 100, perParent: perParent, valueSize: 500_000}
)

// dataset names a tree's nodes, without creating them.
func (t *trial) dataset(nodes tree) *load.Dataset {
	count := scaled(t, nodes.nodes)
	data := load.NewDataset(count, min(count, nodes.perParent), nodes.valueSize)
	data.PadNames(nodes.nameSize)
	if nodes.valueSize <= valueSize {
		data.PerMulti = 100
	}
	return data
}

// planted is a tree that a stage holds beside its usual one.
type planted struct {
	tree tree
	data *load.Dataset
}

// plant returns a view of c whose loads work on the given tree. Consecutive
// scenarios share a tree. It goes when another is wanted, so that it does not
// weigh on their snapshots.
func (t *trial) plant(c *contender, nodes tree) (*contender, error) {
	if c.null != nil {
		return c, nil
	}
	if old := c.extra; old.data != nil && old.tree != nodes {
		c.extra = planted{}
		if err := old.data.Remove(c.servers); err != nil {
			return nil, err
		}
	}
	if nodes == usualTree {
		return c, nil
	}
	if c.extra.data == nil {
		c.extra = planted{nodes, t.dataset(nodes)}
		if err := c.extra.data.Create(t.ctx, c.servers); err != nil {
			return nil, err
		}
	}
	return &contender{Subject: c.Subject, kind: c.kind, servers: c.servers, data: c.extra.data}, nil
}

// plantAll plants a tree on each contender, and returns their views.
func (t *trial) plantAll(contenders []*contender, nodes tree) map[*contender]*contender {
	views := map[*contender]*contender{}
	t.each(contenders, func(c *contender) (err error) {
		views[c], err = t.plant(c, nodes)
		return err
	})
	return views
}
