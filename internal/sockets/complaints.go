package sockets

import (
	"log/slog"
	"sync"
	"time"
)

const (
	complaintPeriod     = 30 * time.Second
	complaintsPerPeriod = 32
)

// Complaints logs what strangers can provoke at will, without letting them fill
// the log: each complaint once a period, and only so many different ones.
type Complaints struct {
	logger *slog.Logger

	mu    sync.Mutex
	since time.Time
	made  map[[2]string]bool
}

// NewComplaints logs to logger, or nowhere if it is nil.
func NewComplaints(logger *slog.Logger) *Complaints {
	if logger == nil {
		logger = slog.New(slog.DiscardHandler)
	}
	return &Complaints{logger: logger}
}

// Warn logs message, unless it was lately logged about the same subject.
func (c *Complaints) Warn(subject, message string, attrs ...any) {
	if c.admit([2]string{subject, message}) {
		c.logger.Warn(message, attrs...)
	}
}

func (c *Complaints) admit(key [2]string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.since) > complaintPeriod {
		c.since, c.made = time.Now(), map[[2]string]bool{}
	}
	if c.made[key] || len(c.made) == complaintsPerPeriod {
		return false
	}
	c.made[key] = true
	return true
}
