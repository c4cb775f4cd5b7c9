//go:build interop

package client_test

import (
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
)

func TestInteropTLSAndSASL(t *testing.T) { testTLSAndSASL(t, testbed.ZooKeeper) }
func TestInteropEnsemble(t *testing.T)   { testEnsemble(t, testbed.ZooKeeper) }
func TestInteropSuite(t *testing.T)      { runSuite(t, testbed.ZooKeeper) }
