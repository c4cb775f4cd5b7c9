package conn

import (
	"math/rand/v2"
	"time"
)

// One request in sampleEvery has its path noted, to show where the load goes.
// The interval is prime, so that a client's loop does not always show the same step.
const (
	sampleEvery  = 61
	samplesKept  = 256 // by each meter
	sampleWindow = 30 * time.Second
)

type pathSample struct {
	at     time.Duration
	length uint8
	prefix [119]byte
}

// sample notes one of a multi's paths, each as likely as another.
func (c *Conn) sample(r request) {
	path, parts := "", 0
	for part := range r.parts {
		if parts++; rand.N(parts) == 0 {
			path = part.path
		}
	}
	if path == "" {
		return
	}
	m := c.meter
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.samples == nil {
		m.samples = new([samplesKept]pathSample)
	}
	s := &m.samples[m.sampled%samplesKept]
	s.at, s.length = c.arrived, uint8(copy(s.prefix[:], path))
	m.sampled++
}

// PathRates estimates recent requests a second by path. Long paths are cut short.
func (h *Hub) PathRates() map[string]float64 {
	rates := make(map[string]float64)
	for i := range h.meters {
		h.meters[i].addRates(rates, h.now())
	}
	return rates
}

func (m *meter) addRates(rates map[string]float64, now time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.sampled == 0 {
		return
	}
	window := min(now, sampleWindow)
	if m.sampled > samplesKept {
		window = min(window, now-m.samples[m.sampled%samplesKept].at)
	}
	for _, s := range m.samples[:min(m.sampled, samplesKept)] {
		if now-s.at <= window {
			rates[string(s.prefix[:s.length])] += sampleEvery / max(window, time.Millisecond).Seconds()
		}
	}
}
