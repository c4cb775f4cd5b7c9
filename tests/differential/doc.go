// Package differential sends the same random scripts to Apache ZooKeeper, to a
// standalone Zabra and to a follower, and demands the same transcript from all.
//
//	go test -tags interop ./tests/differential -operations 1000000 -seed 7 -timeout 1h
//
// The ZooKeeper is Debian's 3.8, unless ZABRA_ZOOKEEPER_CLASSPATH names another, such
// as the 3.9 that .ci/install-zookeeper prints. Scripts ask more of that one.
//
// Sessions take turns, and pipeline within a turn. A transcript holds every reply
// and event in order, with session ids, zxids and times replaced by names, so that
// it shows which of them are equal but not what they are.
//
// A disagreement is shrunk and printed as a case. Saved in testdata, it is replayed
// by plain "go test", without ZooKeeper. Scripts steer around the deliberate
// differences, each of which has a test in the parent directory.
package differential
