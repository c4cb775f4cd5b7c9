//go:build interop

package client_test

import (
	"testing"

	"github.com/zabra/zabra/internal/testbed"
)

func TestInteropSuite(t *testing.T) { runSuite(t, testbed.ZooKeeper) }
