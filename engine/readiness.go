package engine

import "sync"

// readiness lets goroutines wait until the server serves.
type readiness struct {
	mu      sync.Mutex
	serving bool
	signal  chan struct{} // closed while serving
}

func (r *readiness) wait() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.signalLocked()
}

func (r *readiness) signalLocked() chan struct{} {
	if r.signal == nil {
		r.signal = make(chan struct{})
	}
	return r.signal
}

func (r *readiness) set(serving bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case serving && !r.serving:
		close(r.signalLocked())
	case !serving && r.serving:
		r.signal = nil
	}
	r.serving = serving
}
