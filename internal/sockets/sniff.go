package sockets

import (
	"io"
	"net"
)

// Sniff reads a connection's first byte, and reports whether it opens a TLS
// handshake. The returned connection reads that byte again.
//
// As the start of a frame length, the same byte would announce over 350 MiB.
func Sniff(conn net.Conn) (rewound net.Conn, isTLS bool, err error) {
	const handshakeRecord = 0x16
	first := make([]byte, 1)
	if _, err := io.ReadFull(conn, first); err != nil {
		return nil, false, err
	}
	return &rewoundConn{conn, first}, first[0] == handshakeRecord, nil
}

type rewoundConn struct {
	net.Conn
	unread []byte
}

func (c *rewoundConn) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}
