package replica

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zabra/zabra/internal/peer"
)

// refusalAdvice follows "server N". Both ends of a refusal show the same text for
// another ensemble, and neither can tell whose data is wanted: so it names both cases.
var refusalAdvice = []struct {
	refusal peer.Refusal
	advice  string
}{
	{peer.OtherEnsemble, "answers, but belongs to another ensemble. " +
		"If the others were restored from a backup and this server was not, stop it and restore the same backup here, " +
		"or, once they serve, move its data directory away and start it empty. " +
		"If this server was restored, keep its data, and restore the same backup on the others. Else correct the server lines"},
	{peer.TheirLevelTooLow, "answers, but is below the ensemble's feature level: upgrade it, or raise zabra.maxFeatureLevel there"},
	{peer.OurLevelTooLow, "answers, but refuses this server for its feature level: upgrade this server, or raise zabra.maxFeatureLevel here"},
}

// explainRefusals tells which members are running and yet have no link, which zab takes for unreachable.
func (c *Core) explainRefusals() string {
	var text strings.Builder
	for _, each := range refusalAdvice {
		var servers []string
		for _, m := range c.members.Dialled().Members {
			if !slices.Contains(c.peers.linked, m.ID) && c.env.Links.Refusal(m.ID) == each.refusal {
				servers = append(servers, fmt.Sprint("server ", m.ID))
			}
		}
		if len(servers) > 1 {
			servers[0] = "each of " + servers[0]
		}
		if len(servers) > 0 {
			fmt.Fprintf(&text, "; %s %s", strings.Join(servers, " and "), each.advice)
		}
	}
	return text.String()
}
