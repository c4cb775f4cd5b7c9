package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/wire"
)

type watchKey struct {
	path string
	kind wire.WatcherType
}

// keptWatch is what one command has set. Only ls -R sets more than one watch.
type keptWatch struct {
	watches []*client.Watch
	live    int // guarded by the shell's lock
}

func (k *keptWatch) close() {
	for _, w := range k.watches {
		w.Close()
	}
}

// keep prints the events of watches from now on. They replace any of the same
// kind on that path, so that repeating a command does not double its events.
func (s *shell) keep(path string, kind wire.WatcherType, watches ...*client.Watch) {
	key, kept := watchKey{path, kind}, &keptWatch{watches, len(watches)}
	s.mu.Lock()
	defer s.mu.Unlock()
	if earlier := s.watches[key]; earlier != nil {
		earlier.close()
	}
	s.watches[key] = kept
	asJSON := s.app.settings.json
	for _, w := range watches {
		s.printers.Go(func() {
			s.printEvents(w, path, asJSON)
			s.mu.Lock()
			defer s.mu.Unlock()
			if kept.live--; kept.live == 0 && s.watches[key] == kept {
				delete(s.watches, key)
			}
		})
	}
}

func (s *shell) printEvents(w *client.Watch, path string, asJSON bool) {
	for {
		event, err := nextEvent(context.Background(), w, path)
		if err != nil {
			return
		}
		if s.muted.Load() {
			continue
		}
		// The line editor cannot be asked to redraw, so what was typed stays in view above.
		prompt := s.prompt.Load()
		if prompt != nil {
			_ = s.app.out.raw("\n")
		}
		s.app.out.print(asJSON, event, event.text())
		if prompt != nil {
			_ = s.app.out.raw(*prompt)
		}
	}
}

func (s *shell) removeWatches(path string, kind wire.WatcherType) (found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, kept := range s.watches {
		if key.path == path && (kind == key.kind || kind == wire.WatcherAny) {
			kept.close()
			delete(s.watches, key)
			found = true
		}
	}
	return found
}

func (a *app) removeWatchesCommand() *cobra.Command {
	names := []string{"children", "data", "any", "persistent", "recursive"} // in the order of wire.WatcherType
	var cmd *cobra.Command
	cmd = a.command("removewatches [-c|-d|-p|-r|-a] [-l] path", "Remove the watches on a node", 1, 1,
		func(_ context.Context, args []string) error {
			kind := wire.WatcherAny
			for i, name := range names {
				if chosen, _ := cmd.Flags().GetBool(name); chosen {
					kind = wire.WatcherChildren + wire.WatcherType(i)
				}
			}
			if !a.shell.removeWatches(args[0], kind) {
				return &client.Error{Op: wire.OpRemoveWatches, Path: args[0], Err: wire.ErrNoWatcher}
			}
			return nil
		})
	for _, name := range names {
		cmd.Flags().BoolP(name, name[:1], false, "remove "+name+" watches")
	}
	cmd.Flags().BoolP("local", "l", false, "no effect: removal never needs a connection")
	cmd.MarkFlagsMutuallyExclusive(names...)
	return cmd
}

func (a *app) printWatchesCommand() *cobra.Command {
	return a.command("printwatches [on|off]", "Show or hide watch events", 0, 1, func(_ context.Context, args []string) error {
		if len(args) == 0 {
			setting := map[bool]string{false: "on", true: "off"}[a.shell.muted.Load()]
			a.print(map[string]string{"printwatches": setting}, "printwatches is "+setting+"\n")
			return nil
		}
		setting := strings.ToLower(args[0])
		if setting != "on" && setting != "off" {
			return usagef("%q is neither on nor off", args[0])
		}
		a.shell.muted.Store(setting == "off")
		return nil
	})
}
