// Package client talks to Zabra and to Apache ZooKeeper.
//
// A [Client] is one session. It is safe for use from many goroutines, whose
// requests share one connection and travel in batches. When that connection
// fails, the client moves to another server and restores its credentials and
// watches there. When the session ends, so does the Client, unless
// [Options.RenewSession] has it start another.
//
// # Errors
//
// A failed request returns an [*Error], which names the path and matches one of
// this package's Err values under [errors.Is]. Only a recipe sends a write twice. A
// write that was sent but not answered matches [ErrOutcomeUnknown]: it may have
// happened, or not.
//
// # Order
//
// The server runs a session's requests in the order in which they were sent.
// [Client.Go] sends one without waiting for its answer. An event reaches its
// [Watch] before any request that can see the change returns.
//
// # Recipes
//
// The locks ([Client.Lock], [Client.TryLock], [Client.ReadLock],
// [Client.WriteLock], [Client.Semaphore]), elections ([Client.Campaign],
// [Client.Lead]), [Client.Register] and [Client.Cache] cope with lost connections
// and lost replies, and say when what they hold can no longer be trusted.
package client
