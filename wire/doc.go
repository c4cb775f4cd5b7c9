// Package wire holds the vocabulary of ZooKeeper's client protocol: zxids,
// opcodes, error codes and records, and their encoding.
//
// Every message is a frame. Integers are big-endian and signed, and a record is
// its fields in order, without tags or padding:
//
//	frame    int32 length | that many bytes
//	request  int32 xid | int32 opcode | body
//	reply    int32 xid | int64 zxid | int32 code | body, if the code is 0
//	buffer   int32 length, -1 for null | bytes
//	string   a buffer of UTF-8
//	vector   int32 count, -1 for null | items
//
// The Append functions extend a slice and return it, like the built-in append.
// A Decoder reads from a slice without copying it.
package wire
