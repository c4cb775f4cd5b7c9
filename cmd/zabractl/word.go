package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/zabra/zabra/client"
)

type wordJSON struct {
	Server string `json:"server"`
	Answer string `json:"answer"`
}

func (a *app) wordCommand() *cobra.Command {
	return a.command("word word", "Send a four-letter word, such as srvr, to the first server", 1, 1, func(ctx context.Context, args []string) error {
		addresses := a.settings.addresses()
		if len(args[0]) != 4 || len(addresses) == 0 {
			return usagef("it takes a server, and a word of four letters")
		}
		options := &client.Options{}
		if err := a.settings.apply(options); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, a.settings.connectTimeout)
		defer cancel()
		answer, err := askWord(ctx, addresses[0], args[0], options)
		if err != nil {
			return fmt.Errorf("%w: %w", client.ErrNoServer, err)
		}
		a.print(wordJSON{addresses[0], answer}, answer)
		return nil
	})
}
