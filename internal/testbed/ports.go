package testbed

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
)

const (
	loopback = "127.0.0.1"
	// The range lies below the ports that systems give to outgoing connections, so
	// none of those can take the port of a server that is restarting.
	firstPort, lastPort = 12000, 32000
	blockSize           = 6
)

// portBlock is a run of ports. Listening on the first reserves the rest against
// every other user of this package, in any process.
type portBlock struct {
	first int
	guard net.Listener
}

func reservePorts() (block portBlock, err error) {
	for range 1000 {
		if block, err = reserveBlock(firstPort + blockSize*rand.IntN((lastPort-firstPort)/blockSize)); err == nil {
			return block, nil
		}
	}
	return block, fmt.Errorf("no free ports: %w", err)
}

func reserveBlock(first int) (portBlock, error) {
	guard, err := net.Listen("tcp", address(first))
	if err != nil {
		return portBlock{}, err
	}
	for port := first + 1; port < first+blockSize; port++ {
		probe, err := net.Listen("tcp", address(port))
		if err != nil {
			guard.Close()
			return portBlock{}, err
		}
		probe.Close()
	}
	return portBlock{first, guard}, nil
}

func (b portBlock) release() { b.guard.Close() }

func address(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }
