package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/internal/zookeeper/apache"
	"github.com/zabra/zabra/internal/zookeeper/migrate"
)

// This file has what inspect does with damaged and quarantined histories.

type historyJSON struct {
	Name      string `json:"name"`
	Snapshots string `json:"snapshots"`
	Log       string `json:"log"`
	Zxid      string `json:"zxid"`
	Cause     string `json:"cause"`
}

func historiesJSON(histories []store.Quarantine) []historyJSON {
	shown := make([]historyJSON, len(histories))
	for i, h := range histories {
		shown[i] = historyJSON{h.Name, h.SnapshotDir, h.LogDir, h.Last.String(), h.Cause}
	}
	return shown
}

func historiesText(histories []store.Quarantine) string {
	var text strings.Builder
	for _, h := range histories {
		fmt.Fprintf(&text, "quarantined: history %s, through zxid %v\n  snapshots: %s\n  log: %s\n  cause: %s\n", h.Name, h.Last, h.SnapshotDir, h.LogDir, h.Cause)
	}
	return text.String()
}

type repairingJSON struct {
	Files       string        `json:"files"`
	Repairing   bool          `json:"repairing"`
	Quarantined []historyJSON `json:"quarantined"`
}

// explainDamage adds what is left, and what can be done with it.
func (i *inspection) explainDamage(cause error) error {
	const remedies = "zabractl mend rebuilds the data with the other members' help, and inspect --salvage reads what is left of it"
	quarantined, err := store.Quarantined(i.dirs)
	if exists, _ := store.Exists(i.dirs); err != nil || !exists {
		return cause
	}
	text := historiesText(quarantined)
	if !errors.Is(cause, store.ErrRepairing) {
		if s, err := store.OpenSalvaged(i.dirs, ""); err == nil {
			if s.Close(); s.Cause == "" {
				text = fmt.Sprintf("damaged: history %s, through zxid %v\n", s.Name, s.Last) + text
			}
		}
	} else if i.wantsVerdict() {
		i.print(repairingJSON{string(migrate.Zabra), true, historiesJSON(quarantined)}, fmt.Sprintf("%v\n%s%s\n", cause, text, remedies))
		return nil
	}
	return fmt.Errorf("%w\n%s%s", cause, text, remedies)
}

type gapJSON struct {
	After   string `json:"gapAfter"`
	Through string `json:"gapThrough"`
}

func (i *inspection) runSalvage(ctx context.Context) error {
	s, err := store.OpenSalvaged(i.dirs, i.history)
	if err != nil {
		return err
	}
	defer s.Close()
	if i.txns {
		return i.eachTransaction(ctx, func(visit func(*apache.Txn) error) error {
			return s.Transactions(migrate.InZooKeeperShape(visit), func(g store.Gap) {
				i.print(gapJSON{g.After.String(), g.Through.String()}, fmt.Sprintf("gap: %v cannot be read\n", g))
			})
		}, i.printTxn)
	}
	t, err := s.Tree(i.until)
	if err != nil {
		return err
	}
	if t.Applied() < s.Last {
		i.warn(fmt.Sprintf("History %s reached zxid %v, but this tree ends at %v: every write after that is left out. --salvage --txns prints those that are intact.", s.Name, s.Last, t.Applied()))
	}
	switch {
	case i.wantTree:
		return i.printTree(ctx, t)
	case i.copyTo.DataDir != "":
		return i.writeCopy(ctx, t, s.Last)
	}
	result := contentsOf(t, s.SnapshotDir)
	i.print(result, fmt.Sprintf("history %s: %v can be salvaged\n", s.Name, result))
	return nil
}
