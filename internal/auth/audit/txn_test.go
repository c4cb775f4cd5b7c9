package audit

import (
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

func TestEachStepOfAnEndingSessionIsRecorded(t *testing.T) {
	var logged strings.Builder
	l, err := Open("", "server", slog.New(slog.NewTextHandler(&logged, nil)))
	if err != nil {
		t.Fatal(err)
	}
	deleting := func(path string) tree.Effect { return tree.Effect{Kind: tree.Delete, Path: path} }
	txn := func(op wire.Op, effects ...tree.Effect) *tree.Txn {
		return &tree.Txn{Op: op, Session: 7, Effects: effects}
	}
	l.LeaderWrite(txn(prepare.OpEndSession, tree.Effect{Kind: tree.PutSession}))
	l.LeaderWrite(txn(prepare.OpEndSession, deleting("/a"), deleting("/b")))
	l.LeaderWrite(txn(wire.OpDeleteContainer, deleting("/container")))
	l.Write(Client{}, txn(wire.OpCloseSession, deleting("/c"), tree.Effect{Kind: tree.CloseSession}), "")
	if err := l.Close(); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, match := range regexp.MustCompile(`session=0x7 .*operation=(\S+ \S+)`).FindAllStringSubmatch(logged.String(), -1) {
		got = append(got, strings.TrimPrefix(match[1], ephemeralDeletion+" znode="))
	}
	if !slices.Equal(got, []string{"/a", "/b", "/c"}) {
		t.Errorf("recorded %q in:\n%s", got, &logged)
	}
}
