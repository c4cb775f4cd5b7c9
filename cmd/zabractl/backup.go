package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/internal/zookeeper/migrate"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// kibMeter shows how much has passed through it.
type kibMeter struct {
	*progress
	bytes int
}

func (m *kibMeter) Write(p []byte) (int, error) {
	m.bytes += len(p)
	m.stage("KiB read", m.bytes>>10)
	return len(p), nil
}

// loadBackup builds the whole tree, which proves that the backup can be restored.
func (a *app) loadBackup(in io.Reader, name string) (*tree.Tree, error) {
	meter := &kibMeter{progress: a.newProgress()}
	defer meter.end()
	return store.LoadBackup(io.TeeReader(in, meter), name, store.Options{})
}

func (a *app) backupCommand() *cobra.Command {
	server := adminServer{app: a}
	var path string
	var follow following
	var cmd *cobra.Command
	cmd = a.command("backup [--admin host:port] [--follow [--keep age]] --to place", "Save a verified copy of a serving member's data, once or continuously", 0, 0,
		func(ctx context.Context, _ []string) error {
			if err := cmp.Or(required("--to", path), follow.check(cmd, path)); err != nil {
				return err
			} else if follow.wanted {
				return follow.run(ctx, a, &server, path)
			}
			var t *tree.Tree
			download := func(w io.Writer) error {
				body, err := server.call(ctx, http.MethodGet, "backup")
				if err != nil {
					return err
				}
				defer body.Close()
				t, err = a.loadBackup(io.TeeReader(body, w), "the backup")
				return err
			}
			if path == "-" && a.out.terminal {
				return usagef("a backup is binary: send it to a file or a pipe")
			} else if path == "-" {
				return download(a.out)
			}
			if err := migrate.WriteNew(path, download); err != nil {
				return err
			}
			result := contentsOf(t, path)
			a.print(result, result.written())
			return nil
		})
	cmd.Flags().StringVar(&path, "to", "", "a new `file`, or - for stdout; with --follow, a directory or s3://bucket[/prefix]")
	follow.bind(cmd)
	return server.bind(cmd)
}

func (a *app) restoreCommand() *cobra.Command {
	var dirs store.Options
	var source backupSource
	var at string
	var epoch uint32
	var force bool
	cmd := a.fileCommand("restore --from backup [--at moment] --data-dir dir [--log-dir dir] [--epoch n] [--force]", "Make a data directory from a backup",
		func(ctx context.Context) error {
			if err := required("--from", source.from, "--data-dir", dirs.DataDir); err != nil {
				return err
			}
			t, newest, err := source.tree(ctx, a, at)
			if err != nil {
				return err
			}
			from := cmp.Or(wire.Epoch(epoch), newest.Epoch()+migrate.EpochRaise)
			var notes []string
			if source.isContinuous() { // An age, or a backup that goes on, would give another member something else.
				notes = append(notes, fmt.Sprintf("On the other members, use --at %v --epoch %d", t.Applied(), from))
			}
			err = a.restore(ctx, dirs, t, from, force, notes...)
			if errors.Is(err, store.ErrExists) || errors.Is(err, migrate.ErrZooKeeperData) {
				return fmt.Errorf("%w; --force replaces it", err)
			}
			return err
		})
	bindDirectories(cmd, &dirs)
	source.bind(cmd)
	cmd.Flags().StringVar(&at, "at", "", "a `moment` in a continuous backup: a zxid, an RFC 3339 time, or an age such as 10m")
	cmd.Flags().Uint32Var(&epoch, "epoch", 0, "go on from this epoch, not from 65,536 above the backup's")
	cmd.Flags().BoolVar(&force, "force", false, "delete any data that is there, except the kept history and what is in quarantine")
	return cmd
}

func (a *app) restore(ctx context.Context, dirs store.Options, t *tree.Tree, epoch wire.Epoch, replace bool, notes ...string) error {
	zxid, err := migrate.RestoredZxid(t, epoch)
	if err != nil {
		return usageError{err}
	}
	result := contentsOf(t, dirs.DataDir)
	if err := migrate.Restore(ctx, dirs, t, zxid, replace); err != nil {
		return err
	}
	result.Notes = append([]string{fmt.Sprintf("The history goes on from epoch %d", zxid.Epoch())}, notes...)
	a.print(result, result.written())
	return nil
}
