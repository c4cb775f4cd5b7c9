package config

import "github.com/zabra/zabra/internal/keeper"

// Keeper says whether to serve ClickHouse Keeper's extensions.
type Keeper struct {
	Enabled  bool
	Disabled keeper.Flags
}

// KeeperFlags returns those that the settings allow.
func (c *Config) KeeperFlags() keeper.Flags {
	flags := keeper.AllFlags &^ c.Keeper.Disabled
	if !c.Nodes.TTL {
		flags &^= keeper.CreateTTL
	}
	if !flags.Has(keeper.FilteredList) {
		flags &^= keeper.ListWithStatAndData
	}
	return flags
}

func (l *loader) keeperKeys() []key {
	return []key{
		row("zabra.keeper.enabled", "false", boolean(&l.Keeper.Enabled),
			"Serve ClickHouse Keeper's extensions, from [feature level](replication.md#the-feature-level) 2 on. The server then answers for `/keeper` itself."),
		row("zabra.keeper.disabledFlags", "", keeperFlags(&l.Keeper.Disabled),
			"Keeper's feature flags to leave off, such as `remove_recursive,check_stat`."),
	}
}

func keeperFlags(p *keeper.Flags) parser {
	return func(text string) error {
		var names []string
		if err := list(&names)(text); err != nil {
			return err
		}
		*p = 0
		for _, name := range names {
			flag, err := keeper.ParseFlag(name)
			if err != nil {
				return err
			}
			*p |= flag
		}
		return nil
	}
}
