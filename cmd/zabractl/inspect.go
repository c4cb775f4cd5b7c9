package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"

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
	salvage        bool
	history        string
	backup         backupSource

	source migrate.Source
	until  wire.Zxid
	meter  *progress
}

func (a *app) inspectCommand() *cobra.Command {
	i := &inspection{app: a}
	cmd := a.fileCommand("inspect (--data-dir dir [--log-dir dir] [--salvage [--history name]] | --from backup) [--at zxid] [--txns | --tree | --to dir]",
		"Verify a stopped server's files, Zabra's or ZooKeeper's, or a backup, or print or copy what they hold", i.run)
	bindDirectories(cmd, &i.dirs)
	flags := cmd.Flags()
	flags.StringVar(&i.side, "files", "", "`zabra or zookeeper`, if the directory holds both; by default Zabra's")
	flags.StringVar(&i.at, "at", "", "stop after the transaction with this `zxid`; in a backup, also a time or an age")
	flags.BoolVar(&i.txns, "txns", false, "print the transactions in the log")
	flags.BoolVar(&i.wantTree, "tree", false, "print every node")
	flags.StringVar(&i.copyTo.DataDir, "to", "", "write the state to this new data `directory`")
	flags.StringVar(&i.copyTo.LogDir, "to-log-dir", "", "the dataLogDir that goes with --to")
	flags.BoolVar(&i.salvage, "salvage", false, "use what can still be read of a damaged or quarantined history")
	flags.StringVar(&i.history, "history", "", "the `name` of the history to salvage, if there are several")
	i.backup.bind(cmd)
	for _, flag := range []string{"data-dir", "log-dir", "files", "salvage", "history"} {
		cmd.MarkFlagsMutuallyExclusive("from", flag)
	}
	cmd.MarkFlagsMutuallyExclusive("salvage", "files")
	cmd.MarkFlagsMutuallyExclusive("txns", "tree", "to")
	return cmd
}

func (i *inspection) run(ctx context.Context) (err error) {
	if i.copyTo.LogDir != "" && i.copyTo.DataDir == "" {
		return usagef("--to-log-dir needs --to")
	}
	if i.backup.from != "" {
		return i.runOnBackup(ctx)
	}
	if err := required("--data-dir", i.dirs.DataDir); err != nil {
		return err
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
	if i.history != "" && !i.salvage {
		return usagef("--history needs --salvage")
	}
	i.meter = i.newProgress()
	defer i.meter.end()
	if i.salvage {
		return i.runSalvage(ctx)
	}
	err = i.read(ctx, side)
	if side != migrate.ZooKeeper && (store.IsCorruption(err) || errors.Is(err, store.ErrRepairing) || errors.Is(err, syscall.EIO)) {
		return i.explainDamage(err)
	}
	return err
}

func (i *inspection) wantsVerdict() bool { return !i.txns && !i.wantTree && i.copyTo.DataDir == "" }

func (i *inspection) warn(warning string) {
	i.errOut.print(i.settings.json, map[string]string{"warning": warning}, warning+"\n")
}

func (i *inspection) read(ctx context.Context, side migrate.Side) (err error) {
	// The tree can be looked at, so that an operator can decide whether to accept it.
	read := apache.Options{AcceptMismatch: i.wantTree, Progress: i.meter.stage, Warn: i.warn}
	if i.source, err = migrate.OpenSource(i.dirs, side, read); err != nil {
		return err
	}
	defer i.source.Close()
	if !i.source.HasLog() {
		i.warn("No log was found, so any writes after the last snapshot are missing. If the server has a dataLogDir, give --log-dir.")
	}

	if i.txns {
		return i.eachTransaction(ctx, i.source.Transactions, i.printTxn)
	}
	t, err := i.source.Tree(i.until)
	switch {
	case err != nil:
		return err
	case i.wantTree:
		return i.printTree(ctx, t)
	case i.copyTo.DataDir != "":
		last, err := i.source.Last()
		if err != nil {
			return err
		}
		return i.writeCopy(ctx, t, last)
	}
	return i.verify(ctx, t)
}

// eachTransaction reads nothing past --at, where a bad transaction may lie.
func (i *inspection) eachTransaction(ctx context.Context, walk func(func(*apache.Txn) error) error, visit func(*apache.Txn)) error {
	reached := errors.New("the zxid of --at is reached")
	err := walk(func(txn *apache.Txn) error {
		if i.until == 0 || txn.Zxid <= i.until {
			visit(txn)
		}
		if i.until != 0 && txn.Zxid >= i.until {
			return reached
		}
		return errors.Join(ctx.Err(), i.out.failure())
	})
	if errors.Is(err, reached) {
		return nil
	}
	return err
}

// writeCopy raises the epoch from the latest in the log, which clients may have seen.
func (i *inspection) writeCopy(ctx context.Context, t *tree.Tree, last wire.Zxid) error {
	return i.restore(ctx, i.copyTo, t, max(last, t.Applied()).Epoch()+migrate.EpochRaise, false)
}

type verdictJSON struct {
	Files string `json:"files"`
	contentsJSON
	Snapshots    []snapshotJSON `json:"snapshots"`
	Transactions int            `json:"transactions"`
	Quarantined  []historyJSON  `json:"quarantined,omitempty"`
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
	err = errors.Join(err, i.eachTransaction(ctx, i.source.Transactions, func(*apache.Txn) {
		verdict.Transactions++
		i.meter.stage("checking the log", verdict.Transactions)
	}))
	if err != nil {
		return err
	}
	fmt.Fprintf(&text, "log: %d transactions ok\n%s data: %v\n", verdict.Transactions, verdict.Files, verdict.contentsJSON)
	if i.source.Side() == migrate.Zabra {
		quarantined, err := store.Quarantined(i.dirs)
		if err != nil {
			return err
		}
		verdict.Quarantined = historiesJSON(quarantined)
		text.WriteString(historiesText(quarantined))
	}
	i.print(verdict, text.String())
	return nil
}
