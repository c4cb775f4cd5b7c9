package watch

// Some returns up to n of the watches that are set, however many there are.
func (w *Watcher) Some(n int) (some []Watch) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for t := range w.held {
		if len(some) == n {
			break
		}
		some = append(some, Watch{t.path, t.kind})
	}
	return some
}
