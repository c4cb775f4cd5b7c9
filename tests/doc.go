// Package tests holds tests of whole servers, run as real processes and seen
// only through their sockets, files and signals.
//
// Tests that need ZooKeeper's clients, strace, a mount namespace or the last
// release have the build tag "interop". Flags make longer campaigns of the random ones:
//
//	go test ./tests -run 'Crashes|Linearizable' -faults 200 -seed 7 -timeout 1h
//
// With -full, the tests of thin links and of large sessions run at full size.
//
// With -zookeeper the tests run against Apache ZooKeeper instead, which tells a
// wrong expectation from a wrong server. Those of deliberate differences then fail.
package tests
