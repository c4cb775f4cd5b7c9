package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/zabra/zabra/internal/control"
)

// ruleCommand sets or removes one kind of rule, and without a target lists them.
type ruleCommand struct {
	*cobra.Command
	server adminServer
	kind   control.Kind
	remove bool
	// terms are the flags that say what a rule does, named as the admin port's arguments are.
	terms *pflag.FlagSet
}

func (a *app) newRuleCommand(kind control.Kind, usage, summary string, set func(context.Context, *ruleCommand, url.Values) error, bind func(*pflag.FlagSet)) *cobra.Command {
	c := &ruleCommand{server: adminServer{app: a}, kind: kind, terms: pflag.NewFlagSet("", pflag.ContinueOnError)}
	targetName, removal := "target", "remove"
	if kind == control.Drain {
		targetName, removal = "member", "undo"
	}
	c.Command = c.server.bind(a.command(fmt.Sprint(kind, " [--admin host:port] ", usage), summary, 0, 1, func(ctx context.Context, args []string) error {
		query := url.Values{}
		c.terms.VisitAll(func(flag *pflag.Flag) {
			if flag.Changed {
				query.Set(flag.Name, flag.Value.String())
			}
		})
		switch {
		case len(args) == 0 && (c.remove || len(query) > 0):
			return usagef("the %s is missing", targetName)
		case len(args) == 0:
			return c.list(ctx)
		case c.remove && len(query) > 0:
			return usagef("--%s takes only the %s", removal, targetName)
		}
		if query.Set(targetName, args[0]); c.remove {
			return c.removeRule(ctx, query)
		}
		return set(ctx, c, query)
	}))
	bind(c.terms)
	c.Flags().AddFlagSet(c.terms)
	c.Flags().BoolVar(&c.remove, removal, false, fmt.Sprintf("end the %s", kind))
	return c.Command
}

func (a *app) limitCommand() *cobra.Command {
	return a.newRuleCommand(control.Limit, "[--reads n] [--writes n] [--bytes size] [--remove] [target]",
		"Slow an address, network, identity or subtree; or list the limits",
		func(ctx context.Context, c *ruleCommand, query url.Values) error {
			if query.Has("bytes") {
				size, err := humanize.ParseBytes(query.Get("bytes"))
				if err != nil {
					return usagef("--bytes takes a size such as 500KiB or 2MB")
				}
				query.Set("bytes", fmt.Sprint(size))
			}
			return c.setRule(ctx, query, "Limited %s to %s\n")
		},
		func(flags *pflag.FlagSet) {
			flags.Float64("reads", 0, "allow `n` reads a second on each member")
			flags.Float64("writes", 0, "allow `n` writes a second on each member")
			flags.String("bytes", "", "allow this `size` of requests and replies a second on each member")
		})
}

func (a *app) banCommand() *cobra.Command {
	return a.newRuleCommand(control.Ban, "[--for time] [--remove] [target]", "Shut out an address, network or identity; or list the bans",
		func(ctx context.Context, c *ruleCommand, query url.Values) error {
			return c.setRule(ctx, query, "Banned %s %s\n")
		},
		func(flags *pflag.FlagSet) {
			flags.Duration("for", 0, "ban for this `time`, such as 10m, and not for good")
		})
}

func (a *app) drainCommand() *cobra.Command {
	return a.newRuleCommand(control.Drain, "[--over time] [--undo] [id]", "Move a member's clients to the others, and keep them off; or list the drains",
		func(ctx context.Context, c *ruleCommand, query url.Values) error {
			var set struct{ Rule control.Rule }
			if err := c.server.report(ctx, http.MethodPost, "drain", query, &set); err != nil {
				return err
			}
			if !a.settings.json {
				fmt.Fprintf(a.errOut, "Draining server %s %s\n", set.Rule.Target, set.Rule.Terms())
			}
			if err := c.awaitDrain(ctx, set.Rule.Target); err != nil {
				return err
			}
			a.print(set.Rule, fmt.Sprintf("Server %s has no clients, and takes none until zabractl drain --undo %[1]s\n", set.Rule.Target))
			return nil
		},
		func(flags *pflag.FlagSet) {
			flags.Duration("over", 30*time.Second, "spread the moves over this `time`")
		})
}

func (c *ruleCommand) awaitDrain(ctx context.Context, member string) error {
	for {
		list, err := c.fetch(ctx)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(list.Rules, func(r control.ListedRule) bool { return r.Target == member })
		if i < 0 {
			return fmt.Errorf("the drain of server %s has been undone", member)
		}
		if left := list.Rules[i].Sessions; left != nil && *left == 0 {
			return nil
		}
		for _, missing := range list.Missing {
			if fmt.Sprint(missing.Member) == member {
				return fmt.Errorf("the drain is in force, but server %s cannot say whether it has clients: %s", member, missing.Cause)
			}
		}
		pause(ctx, 250*time.Millisecond)
	}
}

func (c *ruleCommand) setRule(ctx context.Context, query url.Values, format string) error {
	var set struct{ Rule control.Rule }
	if err := c.server.report(ctx, http.MethodPost, string(c.kind), query, &set); err != nil {
		return err
	}
	c.server.app.print(set.Rule, fmt.Sprintf(format, set.Rule.Target, set.Rule.Terms()))
	return nil
}

func (c *ruleCommand) removeRule(ctx context.Context, query url.Values) error {
	var result struct {
		Removed struct {
			Kind   control.Kind `json:"kind"`
			Target string       `json:"target"`
		} `json:"removed"`
	}
	query.Set("remove", "true")
	if err := c.server.report(ctx, http.MethodPost, string(c.kind), query, &result); err != nil {
		return err
	}
	c.server.app.print(result, fmt.Sprintf("Ended the %s of %s\n", c.kind, result.Removed.Target))
	return nil
}

func (c *ruleCommand) fetch(ctx context.Context) (list control.RuleList, err error) {
	err = c.server.report(ctx, http.MethodGet, "rules", nil, &list)
	list.Rules = slices.DeleteFunc(list.Rules, func(r control.ListedRule) bool { return r.Kind != c.kind })
	return list, err
}

func (c *ruleCommand) list(ctx context.Context) error {
	list, err := c.fetch(ctx)
	if err != nil {
		return err
	}
	var t table
	t.add("TARGET", "HITS", "SINCE", "TERMS")
	for _, r := range list.Rules {
		terms := r.Terms()
		if r.Sessions != nil {
			terms += fmt.Sprint(", sessions left: ", *r.Sessions)
		}
		t.add(r.Target, fmt.Sprint(r.Hits), time.UnixMilli(r.Since).UTC().Format(time.RFC3339), terms)
	}
	c.server.app.print(list, missingText(list.Missing)+t.text(nil))
	return nil
}
