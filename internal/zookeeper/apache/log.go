package apache

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/adler32"
	"os"

	"github.com/edsrzf/mmap-go"

	"github.com/zabra/zabra/wire"
)

// A log is a header, records, and zeros:
//
//	header  "ZKLG" | int32 2 | int64 0
//	record  int64 Adler-32 of the body | int32 length | body | 0x42
const (
	logMagic         = "ZKLG\x00\x00\x00\x02"
	fileHeaderSize   = 16
	recordPrefixSize = 12
	recordEnd        = 0x42
	zxidOffset       = 12 // in a body
)

type logRecord struct {
	zxid wire.Zxid
	body []byte // borrowed
}

// readLog maps the file, since one log can be far larger than the tree.
func readLog(log File, visit func(logRecord) error) error {
	f, err := os.Open(log.Path)
	if err != nil {
		return err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || info.Size() < fileHeaderSize {
		return err // A crash can leave a log without its header.
	}
	contents, err := mmap.Map(f, mmap.RDONLY, 0)
	if err != nil {
		return fmt.Errorf("%s: %w", log.Path, err)
	}
	if offset, err := scanLog(contents, visit); err != nil {
		return errors.Join(fmt.Errorf("%s at offset %d: %w", log.Path, offset, err), contents.Unmap())
	}
	return contents.Unmap()
}

func scanLog(contents []byte, visit func(logRecord) error) (offset int, err error) {
	if !bytes.HasPrefix(contents, []byte(logMagic)) {
		if len(trimZeros(contents)) == 0 {
			return 0, nil
		}
		return 0, errors.New("not a ZooKeeper transaction log")
	}
	var last wire.Zxid
	for offset = min(fileHeaderSize, len(contents)); ; {
		record, whole := recordAt(contents[offset:])
		if !whole {
			if hasRecordAfter(contents[offset:], last) {
				return offset, errors.New("a record is damaged, and later ones follow it")
			}
			return offset, nil
		}
		if !sumHolds(contents[offset:], record) {
			return offset, errors.New("a record has the wrong checksum")
		}
		if err := visit(record); err != nil {
			return offset, err
		}
		last = record.zxid
		offset += recordPrefixSize + len(record.body) + 1
	}
}

// recordAt reports whether a record begins b and is there to its end mark.
func recordAt(b []byte) (record logRecord, whole bool) {
	d := wire.NewDecoder(b)
	d.Int64()
	body, end := d.Buffer(), d.Bytes(1)
	if d.Err() != nil || len(body) < txnHeaderSize || end[0] != recordEnd {
		return logRecord{}, false
	}
	return logRecord{wire.Zxid(binary.BigEndian.Uint64(body[zxidOffset:])), body}, true
}

func sumHolds(b []byte, record logRecord) bool {
	return binary.BigEndian.Uint64(b) == uint64(adler32.Checksum(record.body))
}

// hasRecordAfter tells damage from a torn end, which ZooKeeper itself does not:
// it would stop reading there, and lose the rest.
func hasRecordAfter(rest []byte, last wire.Zxid) bool {
	rest = trimZeros(rest)
	for i := 1; i+recordPrefixSize < len(rest); i++ {
		if binary.BigEndian.Uint32(rest[i:]) != 0 {
			continue // The upper half of a checksum is zero.
		}
		if record, whole := recordAt(rest[i:]); whole && record.zxid > last && sumHolds(rest[i:], record) {
			return true
		}
	}
	return false
}

// trimZeros drops the padding, which is usually most of the file.
func trimZeros(b []byte) []byte {
	var zeros [4096]byte
	for bytes.HasSuffix(b, zeros[:]) {
		b = b[:len(b)-len(zeros)]
	}
	return bytes.TrimRight(b, "\x00")
}

// errEnough ends a walk early without failing it.
var errEnough = errors.New("enough")

// transactions visits in order those later than after, and refuses a gap
// between them. A Txn is valid during its visit. An error from visit ends the walk.
func (d *Directory) transactions(after wire.Zxid, visit func(*Txn) error) error {
	logs := d.Logs
	for len(logs) > 1 && logs[1].Zxid <= after+1 {
		logs = logs[1:]
	}
	last := after
	return readLogs(logs, after, func(txn *Txn) error {
		if !follows(txn.Zxid, last) {
			return fmt.Errorf("transaction %v comes after %v: a log is missing or cut short", txn.Zxid, last)
		}
		last = txn.Zxid
		return visit(txn)
	})
}

// Logged visits every transaction in the logs. A follower that was once sent a
// snapshot has gaps in the older ones, which harm nothing.
func (d *Directory) Logged(visit func(*Txn) error) error { return readLogs(d.Logs, 0, visit) }

func readLogs(logs []File, after wire.Zxid, visit func(*Txn) error) error {
	var txn Txn
	for _, log := range logs {
		err := readLog(log, func(record logRecord) error {
			if record.zxid <= after {
				return nil
			}
			if err := txn.decode(record.body); err != nil {
				return err
			}
			return visit(&txn)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// follows holds because ZooKeeper logs even failed writes, and starts each epoch at 1.
func follows(next, last wire.Zxid) bool {
	return next == last+1 || next.Epoch() > last.Epoch() && next.Counter() == 1
}
