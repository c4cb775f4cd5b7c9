// Package ports reserves loopback ports for servers that tests stop and restart.
package ports

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
)

// Count is how many ports a Block has.
const Count = 5

// The range lies below the ports that systems give to outgoing connections, so
// none of those can take the port of a server that is restarting.
const firstPort, lastPort = 12000, 32000

// Block is a run of ports. Listening on the one before them reserves them
// against every other user of this package, in any process.
type Block struct {
	guardPort int
	guard     net.Listener
}

// Reserve finds a free block.
func Reserve() (block Block, err error) {
	const stride = Count + 1
	for range 1000 {
		if block, err = reserveAt(firstPort + stride*rand.IntN((lastPort-firstPort)/stride)); err == nil {
			return block, nil
		}
	}
	return block, fmt.Errorf("no free ports: %w", err)
}

func reserveAt(guardPort int) (Block, error) {
	guard, err := net.Listen("tcp", Address(guardPort))
	if err != nil {
		return Block{}, err
	}
	block := Block{guardPort, guard}
	for i := range Count {
		probe, err := net.Listen("tcp", Address(block.Port(i)))
		if err != nil {
			block.Release()
			return Block{}, err
		}
		probe.Close()
	}
	return block, nil
}

// Port returns one of the block's ports, for i below Count.
func (b Block) Port(i int) int { return b.guardPort + 1 + i }

// Release gives the block back.
func (b Block) Release() { b.guard.Close() }

// Address returns the loopback address of a port.
func Address(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }
