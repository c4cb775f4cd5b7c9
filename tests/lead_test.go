//go:build interop

package tests

import (
	"fmt"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
)

// steerable adds the settings that moveLead needs.
func steerable(keys settings) settings {
	return withAdmin(merged(keys, settings{"DigestAuthenticationProvider.superDigest": digest(superUser)}))
}

// moveLead makes a voter the leader, and waits until every running member serves.
func moveLead(t *testing.T, c *testbed.Cluster, to *testbed.Server) {
	t.Helper()
	await(t, func() error {
		leader := leaderOf(t, c)
		if leader == to {
			return nil
		}
		status, answer := askAdmin(t, leader, "POST", fmt.Sprint("/commands/transfer_leader?to=", to.ID), "", "Authorization", "digest "+superUser)
		return fmt.Errorf("%v leads, and answers a transfer with %d: %s", leader, status, answer)
	})
	for _, s := range c.Servers {
		if s.Running() {
			check(t, s.WaitServing(t.Context()))
		}
	}
}
