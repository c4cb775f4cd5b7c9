package main

import (
	"context"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/internal/zookeeper/apache"
	"github.com/zabra/zabra/internal/zookeeper/migrate"
)

func (a *app) exportCommand() *cobra.Command {
	var dirs store.Options
	var out string
	cmd := a.fileCommand("export --data-dir dir [--log-dir dir] --to dir", "Write a stopped server's data as a dataDir for ZooKeeper",
		func(context.Context) error {
			if err := required("--data-dir", dirs.DataDir, "--to", out); err != nil {
				return err
			}
			source, err := migrate.OpenSource(dirs, migrate.Zabra, apache.Options{})
			if err != nil {
				return err
			}
			defer source.Close()
			vote, err := migrate.VoteOf(source, dirs)
			if err != nil {
				return err
			}
			t, err := source.Tree(0)
			if err != nil {
				return err
			}
			meter := a.newProgress()
			path, err := migrate.Export(t, out, filepath.Join(dirs.DataDir, "myid"), vote, meter.stage)
			if meter.end(); err != nil {
				return err
			}
			result := contentsOf(t, path)
			result.Notes = append(migrate.ExportNotes(t), vote.Notes()...)
			a.print(result, result.written())
			return nil
		})
	bindDirectories(cmd, &dirs)
	cmd.Flags().StringVar(&out, "to", "", "the `directory` to write")
	return cmd
}
