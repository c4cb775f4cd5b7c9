package apache

import (
	"encoding/binary"

	"github.com/zabra/zabra/wire"
)

// Password is the one that ZooKeeper gives a session. ZooKeeper stores none: it
// draws the bytes from java.util.Random, seeded by the id. Anyone who knows the
// id can therefore compute it.
func Password(id wire.SessionID) (password [wire.PasswordSize]byte) {
	const secret, multiplier, increment = 0xB3415C00, 0x5DEECE66D, 11
	seed := uint64(id) ^ secret ^ multiplier
	for i := 0; i < len(password); i += 4 {
		seed = seed*multiplier + increment // Only the low 48 bits are ever used.
		binary.LittleEndian.PutUint32(password[i:], uint32(seed>>16))
	}
	return password
}
