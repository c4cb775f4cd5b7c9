package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zabra/zabra/internal/past"
)

// undoing is one run of undo.
type undoing struct {
	*app
	server             *pastServer
	at                 string
	force, dryRun, yes bool
	named              int
}

func (a *app) undoCommand() *cobra.Command {
	u := &undoing{app: a, server: a.pastServer()}
	cmd := a.command("undo path --at moment [--force] [--dry-run] [--yes]", "Put a subtree back as it was", 1, 1,
		func(ctx context.Context, args []string) error { return u.run(ctx, args[0]) })
	flags := cmd.Flags()
	flags.StringVar(&u.at, "at", "", "go back to this "+momentHelp)
	flags.BoolVar(&u.force, "force", false, "also change or remove nodes that were written since")
	flags.BoolVar(&u.dryRun, "dry-run", false, "only show what would change")
	flags.BoolVarP(&u.yes, "yes", "y", false, "do not ask first")
	flags.IntVarP(&u.named, "limit", "n", 10, "name this many `paths` for each kind of change")
	return u.server.bind(cmd)
}

func (u *undoing) run(ctx context.Context, node string) error {
	if u.at == "" {
		return usagef("--at is missing; history shows the moment before a change")
	}
	query := url.Values{"at": {u.at}, "force": {fmt.Sprint(u.force)}, "limit": {fmt.Sprint(u.named)}, "dry_run": {"true"}}
	var plan, done past.Report
	if err := u.server.ask(ctx, http.MethodPost, "undo", node, query, &plan); err != nil {
		return err
	}
	if len(plan.Changes) == 0 || u.dryRun {
		u.print(plan, u.planText(node, &plan))
		return u.verdict(&plan)
	}
	if !u.settings.json || !u.yes {
		u.print(plan, u.planText(node, &plan))
	}
	if err := u.confirm(ctx); err != nil {
		return err
	}
	// An age has moved on since the plan was shown, and so may the tree have.
	query.Set("at", plan.At)
	query.Set("reviewed", plan.Now)
	query.Del("dry_run")
	if err := u.server.ask(ctx, http.MethodPost, "undo", node, query, &done); err != nil {
		return fmt.Errorf("%w\nTo go on, run it again with --at %s. The moment before it is %s", err, plan.At, plan.Now)
	}
	changes := 0
	for _, tally := range done.Changes {
		changes += tally.Count
	}
	u.print(done, fmt.Sprintf("Changes made: %d.\n%sTo take this back: zabractl undo %s --at %s --force%s\n",
		changes, u.tallies("Left as they are (%[2]d), %[1]s:", done.Left), shellWord(node), done.Now, u.server.repeatFlags()))
	return u.verdict(&done)
}

func (u *undoing) verdict(report *past.Report) error {
	if len(report.Left) > 0 && !u.dryRun {
		return errors.New("some nodes are not as they were")
	}
	return nil
}

func (u *undoing) planText(node string, plan *past.Report) string {
	text := fmt.Sprintf("To put %s back as it was at zxid %s:\n", node, plan.At)
	if len(plan.Changes) == 0 {
		text += "Nothing to change.\n"
	}
	text += u.tallies("Will %s (%d):", plan.Changes) + u.tallies("Will leave as they are (%[2]d), %[1]s:", plan.Left)
	if plan.Ephemerals > 0 {
		text += fmt.Sprintf("Ephemeral nodes that do not come back: %d.\n", plan.Ephemerals)
	}
	return text + sentence(plan.Reach.String())
}

func (u *undoing) tallies(heading string, tallies []past.Tally) string {
	var text strings.Builder
	for _, tally := range tallies {
		fmt.Fprintf(&text, heading+"\n", tally.What, tally.Count)
		for _, path := range tally.Paths {
			fmt.Fprintln(&text, " ", u.server.local(path))
		}
		if more := tally.Count - len(tally.Paths); more > 0 {
			fmt.Fprintf(&text, "  and %d more\n", more)
		}
	}
	return text.String()
}

// confirm cannot ask in the shell, whose editor owns the terminal.
func (u *undoing) confirm(ctx context.Context) error {
	switch {
	case u.yes:
		return nil
	case !u.interactive || u.shell != nil:
		return usagef("nothing was changed; add --yes to go ahead")
	}
	fmt.Fprint(u.errOut, "Go ahead? [y/N] ")
	typed := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(u.in).ReadString('\n') // The end of input is a no.
		typed <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case answer := <-typed:
		if answer != "y" && answer != "yes" {
			return errors.New("nothing was changed")
		}
		return nil
	}
}
