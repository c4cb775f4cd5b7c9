package client

// IsWatching reports whether the server has confirmed a watch on node.
func (c *Client) IsWatching(node string) bool {
	c.watches.mu.Lock()
	defer c.watches.mu.Unlock()
	for w := range c.watches.byPath[c.root.add(node)] {
		if w.armed {
			return true
		}
	}
	return false
}
