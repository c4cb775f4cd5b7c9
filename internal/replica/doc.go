// Package replica is one member of an ensemble: it recovers the data, drives
// zab, and applies what is committed. A standalone server is an ensemble of one.
//
// A [Core] holds all the logic. It starts no goroutine and opens no socket, and
// is told the time, so the simulator runs it just as a server does. A [Replica]
// runs a Core in real time.
//
// # A write
//
//	submit.go   the origin keeps the request, and passes it to the leader
//	write.go    the leader prepares a batch and proposes it; every member applies it
//	flush.go    one flush covers all that was appended before it began
//
// The origin forgets a request only when it has applied as far as the leader
// had come on taking it. After an election it sends what is left again, and the
// new leader drops the repeats by their sequence numbers.
//
// # Bounds
//
//	requests submitted here       by the connections, which stop reading
//	requests passed to a leader   forwardWindow for each origin; the rest wait at the origin
//	batches not yet applied       maxUnapplied; the leader then proposes no more
//	batches sent to a learner     zab's window; the rest are read from the log later
package replica
