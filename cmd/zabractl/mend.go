package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zabra/zabra/internal/store"
)

type mendedJSON struct {
	Path     string            `json:"path"`
	Outcome  store.MendOutcome `json:"outcome"`
	Zxid     string            `json:"zxid"`
	Doubtful bool              `json:"doubtful,omitempty"`
	Detail   string            `json:"detail,omitempty"`
}

func (a *app) mendCommand() *cobra.Command {
	return a.command("mend dataDir[,dataLogDir] ...", "Rebuild the damaged data of stopped members from what all of them still hold", 1, math.MaxInt, a.mend)
}

func (a *app) mend(ctx context.Context, args []string) error {
	members := make([]store.Options, len(args))
	for i, arg := range args {
		dataDir, logDir, hasLogDir := strings.Cut(arg, ",")
		if dataDir == "" || hasLogDir && logDir == "" {
			return usagef("%q is neither a dataDir nor a dataDir, a comma and a dataLogDir", arg)
		}
		members[i] = store.Options{DataDir: dataDir, LogDir: logDir}
	}
	results, err := store.Mend(ctx, members)
	if err != nil {
		return err
	}
	failed := 0
	for i, r := range results {
		shown := mendedJSON{members[i].DataDir, r.Outcome, r.Last.String(), r.Doubtful, explainMending(r)}
		text := fmt.Sprintf("%s: %s", shown.Path, r.Outcome)
		if r.Err == nil {
			text += ", through zxid " + shown.Zxid
		} else {
			failed++
		}
		if shown.Detail != "" {
			text += ". " + shown.Detail
		}
		a.print(shown, text+"\n")
	}
	if failed > 0 {
		return errors.Join(ctx.Err(), fmt.Errorf("%d of %d members could not be mended", failed, len(results)))
	}
	return nil
}

func explainMending(r store.MendResult) string {
	_, missing := errors.AsType[*store.MissingError](r.Err)
	switch {
	case missing:
		return fmt.Sprintf("It reached zxid %v, but %v. Give more members' directories. If a majority is sound or mended, start them, and this one is repaired. "+
			"Otherwise restore a backup, or keep what can be read with inspect --salvage --to", r.Last, r.Err)
	case r.Err != nil:
		return "Its data is kept. The cause: " + r.Err.Error()
	case r.Outcome == store.MendedWithoutVote:
		return "Its epochs were lost, so it does not vote until a leader has repaired it. " +
			"If no majority can vote, start the member with the latest zxid alone, with forceVote and without server lines, and grow it again"
	case r.Outcome == store.LeftAlone:
		return "It is repairing, and has nothing newer of the present era to bring back"
	case r.Doubtful:
		return "Its log may have gone on, so it waits for the other voters before it votes"
	}
	return ""
}
