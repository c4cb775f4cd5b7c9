package engine

import (
	"github.com/zabra/zabra/internal/past"
	"github.com/zabra/zabra/internal/replica/room"
)

func (s *Server) pastOptions() past.Options {
	c := s.config.Storage
	return past.Options{
		DataDir: c.DataDir, LogDir: c.LogDir, MaxAge: c.HistoryAge, MaxBytes: c.HistoryBytes,
		TreeLimit: room.TreeLimit(s.config.Limits.Memory), Logger: s.logger,
	}
}

func (s *Server) newKeeper() *past.Keeper {
	if options := s.pastOptions(); options.MaxAge > 0 && options.MaxBytes > 0 && s.rehearsal == nil {
		return past.NewKeeper(options)
	}
	return nil
}

// startKeeper needs the data directories to be locked.
func (s *Server) startKeeper() {
	if s.past != nil {
		s.past.Start()
	} else {
		past.Erase(s.pastOptions())
	}
}
