package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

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
	cmd := a.command("backup [--admin host:port] --to file", "Save a verified copy of a serving member's data", 0, 0,
		func(ctx context.Context, _ []string) error {
			if err := required("--to", path); err != nil {
				return err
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
	cmd.Flags().StringVar(&path, "to", "", "a new `file`, or - for stdout")
	return server.bind(cmd)
}

func (a *app) restoreCommand() *cobra.Command {
	var dirs store.Options
	var path string
	var epoch uint32
	var force bool
	cmd := a.fileCommand("restore --from file --data-dir dir [--log-dir dir] [--epoch n] [--force]", "Make a data directory from a backup",
		func(ctx context.Context) error {
			if err := required("--from", path, "--data-dir", dirs.DataDir); err != nil {
				return err
			}
			in := a.in
			if path != "-" {
				f, err := os.Open(path)
				if err != nil {
					return err
				}
				defer f.Close()
				in = f
			}
			t, err := a.loadBackup(in, path)
			if err != nil {
				return err
			}
			err = a.restore(ctx, dirs, t, wire.Epoch(epoch), force)
			if errors.Is(err, store.ErrExists) || errors.Is(err, migrate.ErrZooKeeperData) {
				return fmt.Errorf("%w; --force replaces it", err)
			}
			return err
		})
	bindDirectories(cmd, &dirs)
	cmd.Flags().StringVar(&path, "from", "", "the backup's `file`, or - for stdin")
	cmd.Flags().Uint32Var(&epoch, "epoch", 0, "go on from this epoch, not from 65,536 above the backup's")
	cmd.Flags().BoolVar(&force, "force", false, "delete any data that is there, except what is in quarantine")
	return cmd
}

func (a *app) restore(ctx context.Context, dirs store.Options, t *tree.Tree, epoch wire.Epoch, replace bool) error {
	zxid, err := migrate.RestoredZxid(t, epoch)
	if err != nil {
		return usageError{err}
	}
	result := contentsOf(t, dirs.DataDir)
	if err := migrate.Restore(ctx, dirs, t, zxid, replace); err != nil {
		return err
	}
	result.Notes = []string{fmt.Sprintf("The history goes on from epoch %d", zxid.Epoch())}
	a.print(result, result.written())
	return nil
}
