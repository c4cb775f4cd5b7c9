// Package sasl reads JAAS files and speaks SASL DIGEST-MD5, as ZooKeeper's
// clients and servers do.
//
// Each side of an authentication is an Exchange: a function from token to token
// with no I/O of its own. Only authentication is offered, never a layer that
// signs or encrypts later traffic. Errors hold no secret.
//
// Kerberos is in the package kerberos, so that clients need not link it. The
// package login picks the mechanism that a JAAS file asks for.
package sasl

// Exchange is one side of one authentication. It is not safe for concurrent use.
type Exchange interface {
	// Step takes the other side's token and returns ours. A client starts with
	// an empty one. Once done, the other side has proved itself, and reply is
	// the last token to send, if any. After done or an error, every Step fails.
	Step(token []byte) (reply []byte, done bool, err error)
}

// ServerExchange is the side that learns who the other is.
type ServerExchange interface {
	Exchange
	// Name is the client's name once Step has reported done, and empty before.
	Name() string
}

// PeerAuth authenticates the servers of an ensemble to each other.
//
// Both sides must pass the same binding, which names this connection. A proof
// made for one connection is then worthless on any other.
type PeerAuth struct {
	// Prove starts the caller's side, towards a host as the membership names it.
	// It is nil if this server calls without authenticating.
	Prove func(host string, binding []byte) Exchange
	// Challenge starts the answering side. Hosts are those of the membership.
	Challenge func(hosts []string, binding []byte) ServerExchange
	// Required turns away callers that do not authenticate.
	Required bool
	// Kerberos says that a side uses it. Only DIGEST-MD5 works Unbound.
	Kerberos bool
}

// Unbound is the binding of ZooKeeper's servers, whose proofs name no connection.
var Unbound []byte
