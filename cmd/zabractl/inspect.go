package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/internal/zookeeper/apache"
	"github.com/zabra/zabra/internal/zookeeper/migrate"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// inspection is one run of inspect.
type inspection struct {
	*app
	dirs, copyTo   store.Options
	side, at       string
	txns, wantTree bool

	source migrate.Source
	until  wire.Zxid
	meter  *progress
}

func (a *app) inspectCommand() *cobra.Command {
	i := &inspection{app: a}
	cmd := a.fileCommand("inspect --data-dir dir [--log-dir dir] [--at zxid] [--txns | --tree | --to dir]",
		"Verify a stopped server's files, Zabra's or ZooKeeper's, or print or copy what they hold", i.run)
	bindDirectories(cmd, &i.dirs)
	flags := cmd.Flags()
	flags.StringVar(&i.side, "files", "", "`zabra or zookeeper`, if the directory holds both; by default Zabra's")
	flags.StringVar(&i.at, "at", "", "stop after the transaction with this `zxid`")
	flags.BoolVar(&i.txns, "txns", false, "print the transactions in the log")
	flags.BoolVar(&i.wantTree, "tree", false, "print every node")
	flags.StringVar(&i.copyTo.DataDir, "to", "", "write the state to this new data `directory`")
	flags.StringVar(&i.copyTo.LogDir, "to-log-dir", "", "the dataLogDir that goes with --to")
	cmd.MarkFlagsMutuallyExclusive("txns", "tree", "to")
	return cmd
}

func (i *inspection) run(ctx context.Context) (err error) {
	if err := required("--data-dir", i.dirs.DataDir); err != nil {
		return err
	}
	if i.copyTo.LogDir != "" && i.copyTo.DataDir == "" {
		return usagef("--to-log-dir needs --to")
	}
	side := migrate.Side(strings.ToLower(i.side))
	if side != migrate.Neither && side != migrate.Zabra && side != migrate.ZooKeeper {
		return usagef("--files takes zabra or zookeeper")
	}
	if i.at != "" {
		if i.until, err = parseZxid(i.at); err != nil {
			return err
		} else if i.until == 0 {
			return usagef("--at 0x0 is before the first transaction")
		}
	}
	i.meter = i.newProgress()
	defer i.meter.end()
	if i.source, err = migrate.OpenSource(i.dirs, side, apache.Options{Progress: i.meter.stage}); err != nil {
		return err
	}
	defer i.source.Close()
	if !i.source.HasLog() {
		const warning = "No log was found, so any writes after the last snapshot are missing. If the server has a dataLogDir, give --log-dir."
		i.errOut.print(i.settings.json, map[string]string{"warning": warning}, warning+"\n")
	}

	if i.txns {
		return i.eachTransaction(ctx, i.printTxn)
	}
	t, err := i.source.Tree(i.until)
	switch {
	case err != nil:
		return err
	case i.wantTree:
		return i.printTree(ctx, t)
	case i.copyTo.DataDir != "":
		return i.writeCopy(ctx, t)
	}
	return i.verify(ctx, t)
}

func (i *inspection) eachTransaction(ctx context.Context, visit func(*apache.Txn)) error {
	return i.source.Transactions(func(txn *apache.Txn) error {
		if i.until == 0 || txn.Zxid <= i.until {
			visit(txn)
		}
		return errors.Join(ctx.Err(), i.out.failure())
	})
}

// writeCopy raises the epoch from the latest in the log, which clients may have seen.
func (i *inspection) writeCopy(ctx context.Context, t *tree.Tree) error {
	latest := t.Applied()
	if err := i.source.Transactions(func(txn *apache.Txn) error { latest = max(latest, txn.Zxid); return ctx.Err() }); err != nil {
		return err
	}
	return i.restore(ctx, i.copyTo, t, latest.Epoch()+migrate.EpochRaise, false)
}

type verdictJSON struct {
	Files string `json:"files"`
	contentsJSON
	Snapshots    []snapshotJSON `json:"snapshots"`
	Transactions int            `json:"transactions"`
}

type snapshotJSON struct {
	Path  string `json:"path"`
	State string `json:"state"`
}

// verify also reads the older snapshots and log, which loading the tree did not need.
func (i *inspection) verify(ctx context.Context, t *tree.Tree) error {
	verdict := verdictJSON{Files: string(i.source.Side()), contentsJSON: contentsOf(t, i.dirs.DataDir), Snapshots: []snapshotJSON{}}
	checks, err := i.source.Snapshots()
	var text strings.Builder
	for _, check := range checks {
		state := "ok"
		if check.Unfinished {
			state = "unfinished"
		}
		err = errors.Join(err, check.Damage)
		verdict.Snapshots = append(verdict.Snapshots, snapshotJSON{check.Path, state})
		fmt.Fprintf(&text, "%s: %s\n", check.Path, state)
	}
	err = errors.Join(err, i.eachTransaction(ctx, func(*apache.Txn) {
		verdict.Transactions++
		i.meter.stage("checking the log", verdict.Transactions)
	}))
	if err != nil {
		return err
	}
	fmt.Fprintf(&text, "log: %d transactions ok\n%s data: %v\n", verdict.Transactions, verdict.Files, verdict.contentsJSON)
	i.print(verdict, text.String())
	return nil
}
