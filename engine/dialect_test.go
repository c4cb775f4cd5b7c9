package engine_test

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-faster/city"
	"github.com/pierrec/lz4/v4"
	"golang.org/x/sync/errgroup"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

// keeperClient asks for all that ClickHouse's can: tracing, wide xids and compression.
type keeperClient struct {
	net.Conn
	t        *testing.T
	blocks   *bufio.Reader
	expanded bytes.Buffer
}

func keeperHello(version int32, options ...byte) []byte {
	hello := wire.AppendConnectRequest(nil, &wire.Handshake{Timeout: time.Minute, Password: make([]byte, wire.PasswordSize), HasReadOnly: true})
	return slices.Concat(hello[:4], wire.AppendInt32(nil, version), options, hello[8:])
}

func startAsKeeper(t *testing.T, keys settings) *server {
	keys["zabra.keeper.enabled"] = "true"
	s := start(t, keys)
	s.connect() // The feature level is raised before the first session opens.
	return s
}

func (s *server) connectAsClickHouse() *keeperClient {
	s.t.Helper()
	socket := s.open().Conn.Conn
	check(s.t, socket.SetDeadline(time.Now().Add(testbed.Patience)))
	c := &keeperClient{Conn: socket, t: s.t, blocks: bufio.NewReader(socket)}
	c.write(keeperHello(12, 1, 1))
	if welcome := c.read(4 + 37); binary.BigEndian.Uint32(welcome[4:]) != 12 {
		s.t.Fatalf("the server answers %x", welcome)
	}
	return c
}

func (c *keeperClient) write(b []byte) {
	c.t.Helper()
	_, err := c.Write(b)
	check(c.t, err)
}

func (c *keeperClient) read(n int) []byte {
	c.t.Helper()
	b := make([]byte, n)
	_, err := io.ReadFull(c.blocks, b)
	check(c.t, err)
	return b
}

// inBlocks encodes requests, whose xids count from first.
func inBlocks(t *testing.T, first int64, requests ...testbed.Request) (blocks []byte) {
	var stream []byte
	for i, r := range requests {
		b, start := wire.BeginFrame(stream)
		b = wire.AppendInt32(wire.AppendInt64(b, first+int64(i)), r.Op)
		stream = append(wire.EndFrame(append(b, r.Body...), start), 0)
	}
	for plain := range slices.Chunk(stream, 1<<20) {
		packed := make([]byte, lz4.CompressBlockBound(len(plain)))
		n, err := new(lz4.Compressor).CompressBlock(plain, packed)
		check(t, err)
		little := binary.LittleEndian
		block := append(little.AppendUint32(little.AppendUint32([]byte{0x82}, uint32(9+n)), uint32(len(plain))), packed[:n]...)
		sum := city.CH128(block)
		blocks = append(little.AppendUint64(little.AppendUint64(blocks, sum.Low), sum.High), block...)
	}
	return blocks
}

func (c *keeperClient) take(n int) []byte {
	c.t.Helper()
	for c.expanded.Len() < n {
		header := c.read(25)
		plain := make([]byte, binary.LittleEndian.Uint32(header[21:]))
		_, err := lz4.UncompressBlock(c.read(int(binary.LittleEndian.Uint32(header[17:]))-9), plain)
		check(c.t, err)
		c.expanded.Write(plain)
	}
	return c.expanded.Next(n)
}

func (c *keeperClient) expect(xid int64, code wire.Code) (body wire.Decoder) {
	c.t.Helper()
	d := wire.NewDecoder(c.take(int(binary.BigEndian.Uint32(c.take(4)))))
	if gotXid, _, gotCode := d.Int64(), d.Int64(), wire.Code(d.Int32()); gotXid != xid || gotCode != code {
		c.t.Fatalf("got %d with %q, want %d with %q", gotXid, gotCode, xid, code)
	}
	return d
}

func TestKeepersHandshakeCarriesAWholeSession(t *testing.T) {
	onEachTransport(t, func(t *testing.T, keys settings) {
		c := startAsKeeper(t, keys).connectAsClickHouse()
		const xid = math.MaxInt32 - 1
		large := strings.Repeat("x", 900_000)
		c.write(inBlocks(t, xid,
			create("/a", large), testbed.Read(wire.OpGetData, "/a", true), set("/a", large+large), set("/a", ""),
			ping(), testbed.GetData("/b"), testbed.Request{Op: wire.OpCloseSession}))
		check(t, c.Conn.(*net.TCPConn).CloseWrite())
		c.expect(xid, wire.OK)
		if body := c.expect(xid+1, wire.OK); string(body.Buffer()) != large {
			t.Error("the data has changed")
		}
		c.expect(xid+2, wire.ErrBadArguments) // The limit is on the expanded request.
		c.expect(int64(wire.XidEvent), wire.OK)
		c.expect(xid+3, wire.OK)
		c.expect(int64(wire.XidPing), wire.OK)
		c.expect(xid+5, wire.ErrNoNode)
		c.expect(xid+6, wire.OK)
	})
}

func TestCompressedFloodIsSlowedAndLosesNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("it writes 80 MB")
	}
	onEachTransport(t, func(t *testing.T, keys settings) {
		keys["zabra.maxOutputBytes"] = strconv.Itoa(8 << 20)
		s := startAsKeeper(t, keys)
		s.connect().do(create("/a", ""))
		c := s.connectAsClickHouse()
		// Expanded at once, one read of the socket would pass the budget, and have the connection closed.
		const first, batches, each = 1 << 40, 40, 10
		write := set("/a", strings.Repeat("x", 100_000))
		var flood []byte
		for i := range batches {
			flood = append(flood, inBlocks(t, int64(first+i*2*each), slices.Repeat([]testbed.Request{write, testbed.Sync()}, each)...)...)
		}
		var sender errgroup.Group
		sender.Go(func() error { _, err := c.Write(flood); return err })
		for i := range batches * 2 * each {
			c.expect(int64(first+i), wire.OK)
		}
		check(t, sender.Wait())
	})
}

func TestKeepersHandshakeRefusesABadBlock(t *testing.T) {
	s := startAsKeeper(t, settings{})
	c := s.connectAsClickHouse()
	block := inBlocks(t, 1, create("/a", ""))
	block[0]++
	c.write(block)
	if _, err := c.blocks.ReadByte(); err == nil {
		t.Error("it is answered")
	}
	s.awaitLog("malformed stream", "checksum")
	s.connect().refused(wire.ErrNoNode, testbed.GetData("/a"))
}

func TestKeepersHandshakesNeedTheSettingInEffect(t *testing.T) {
	for _, keys := range []settings{{}, {"zabra.keeper.enabled": "true", "zabra.maxFeatureLevel": "1"}} {
		s := start(t, keys)
		for _, hello := range [][]byte{keeperHello(10), keeperHello(11, 0)} {
			c := s.open()
			_, err := c.Write(hello)
			check(t, err)
			if welcome, err := c.ReadFrame(); err == nil && binary.BigEndian.Uint32(welcome) != 0 {
				t.Errorf("with %v the server answers %x", keys, welcome)
			}
		}
		s.awaitLog("needs zabra.keeper.enabled", "version=11")
	}
}
