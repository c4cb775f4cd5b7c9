package config

import (
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/keeper"
)

func TestKeeperFlagsFollowTheSettings(t *testing.T) {
	load := func(ttl, disabled string) (*Config, error) {
		return Load(Sources{Settings: map[string]string{"dataDir": t.TempDir(), "extendedTypesEnabled": ttl, "zabra.keeper.disabledFlags": disabled}})
	}
	for _, each := range []struct {
		ttl, disabled string
		off           keeper.Flags
	}{
		{"true", "", 0},
		{"false", "", keeper.CreateTTL},
		{"true", " Check_Stat , filtered_list,", keeper.CheckStat | keeper.FilteredList | keeper.ListWithStatAndData},
	} {
		c, err := load(each.ttl, each.disabled)
		if err != nil {
			t.Fatal(err)
		}
		if off := keeper.AllFlags &^ c.KeeperFlags(); off != each.off {
			t.Errorf("%+v: %b are off", each, off)
		}
	}
	if _, err := load("true", "multi_read,multiread"); err == nil || !strings.Contains(err.Error(), `"multiread", which is none of`) {
		t.Errorf("a wrong name gives %v", err)
	}
}
