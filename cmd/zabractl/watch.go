package main

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/wire"
)

type eventJSON struct {
	Type string `json:"type"`
	Path string `json:"path"`
	Zxid string `json:"zxid,omitempty"`
}

func (e eventJSON) text() string { return e.Type + " " + e.Path + "\n" }

// nextEvent shows a gap as an event on the watched path.
func nextEvent(ctx context.Context, w *client.Watch, path string) (eventJSON, error) {
	event, err := w.Next(ctx)
	if errors.Is(err, client.ErrEventsMissed) {
		return eventJSON{Type: "EventsMissed", Path: path}, nil
	}
	result := eventJSON{Type: event.Type.String(), Path: event.Path}
	if event.Zxid != 0 {
		result.Zxid = event.Zxid.String()
	}
	return result, err
}

// follow looks after the watches that -w has set, if any. The shell prints
// their events when they come. A single command waits for the first, and
// prints it on stderr so that stdout holds only the result.
func (a *app) follow(ctx context.Context, path string, kind wire.WatcherType, watches ...*client.Watch) error {
	if len(watches) == 0 || watches[0] == nil {
		return nil
	}
	if a.shell != nil {
		a.shell.keep(path, kind, watches...)
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type outcome struct {
		event eventJSON
		err   error
	}
	outcomes := make(chan outcome, len(watches))
	for _, w := range watches {
		go func() {
			event, err := nextEvent(ctx, w, path)
			outcomes <- outcome{event, err}
		}()
	}
	first := <-outcomes
	if first.err == nil {
		a.errOut.print(a.settings.json, first.event, first.event.text())
	}
	return first.err
}

func setWatch(ctx context.Context, c *client.Client, path string, kind wire.WatcherType) (*client.Watch, error) {
	if kind == wire.WatcherRecursive {
		return c.WatchTree(ctx, path)
	}
	return c.Watch(ctx, path)
}

// stream prints count events, or with 0 all until an interrupt.
func (a *app) stream(ctx context.Context, c *client.Client, path string, kind wire.WatcherType, count uint) error {
	w, err := setWatch(ctx, c, path, kind)
	if err != nil {
		return err
	}
	defer w.Close()
	a.errOut.print(a.settings.json, map[string]string{"watching": path}, "Watching "+path+"\n")
	for n := uint(0); (count == 0 || n < count) && a.out.failure() == nil; n++ {
		event, err := nextEvent(ctx, w, path)
		if err != nil && ctx.Err() != nil && count == 0 {
			return nil
		}
		if err != nil {
			return err
		}
		a.print(event, event.text())
	}
	return nil
}

func (a *app) watchCommand() *cobra.Command {
	var (
		recursive bool
		count     uint
	)
	cmd := a.sessionCommand("watch [-R] [-n count] path", "Print changes as they happen, until interrupted", 1, 1,
		func(ctx context.Context, c *client.Client, args []string) error {
			if recursive {
				return a.stream(ctx, c, args[0], wire.WatcherRecursive, count)
			}
			return a.stream(ctx, c, args[0], wire.WatcherPersistent, count)
		})
	cmd.Flags().BoolVarP(&recursive, "recursive", "R", false, "watch the whole subtree")
	cmd.Flags().UintVarP(&count, "count", "n", 0, "stop after this many `events`")
	return cmd
}

func (a *app) addWatchCommand() *cobra.Command {
	var mode string
	cmd := a.sessionCommand("addWatch [-m mode] path", "Set a persistent watch; outside the shell, the same as watch", 1, 1,
		func(ctx context.Context, c *client.Client, args []string) error {
			kinds := map[string]wire.WatcherType{"PERSISTENT": wire.WatcherPersistent, "PERSISTENT_RECURSIVE": wire.WatcherRecursive}
			kind, ok := kinds[strings.ToUpper(mode)]
			if !ok {
				return usagef("the mode %q is neither PERSISTENT nor PERSISTENT_RECURSIVE", mode)
			}
			if a.shell == nil {
				return a.stream(ctx, c, args[0], kind, 0)
			}
			w, err := setWatch(ctx, c, args[0], kind)
			if err == nil {
				a.shell.keep(args[0], kind, w)
			}
			return err
		})
	cmd.Flags().StringVarP(&mode, "mode", "m", "PERSISTENT_RECURSIVE", "PERSISTENT, or with all descendants PERSISTENT_RECURSIVE")
	return cmd
}
