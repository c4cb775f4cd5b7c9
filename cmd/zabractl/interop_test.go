//go:build interop

package main

import (
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
)

func TestInteropCommands(t *testing.T)    { testCommands(t, testbed.ZooKeeper) }
func TestInteropReconfig(t *testing.T)    { testReconfig(t, testbed.ZooKeeper) }
func TestInteropDumpAndLoad(t *testing.T) { testDumpAndLoad(t, testbed.ZooKeeper) }
