package apache

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/adler32"
	"os"
	"runtime/debug"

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

func (r logRecord) size() int { return recordPrefixSize + len(r.body) + 1 }

func readLog(log File, visit func(logRecord) error) error {
	return mapLog(log, func(contents []byte) error {
		if offset, err := scanLog(contents, visit); err != nil {
			return fmt.Errorf("%s at offset %d: %w", log.Path, offset, err)
		}
		return nil
	})
}

// mapLog maps the file, since one log can be far larger than the tree.
func mapLog(log File, read func(contents []byte) error) (err error) {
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
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			err = fmt.Errorf("%s was shortened while it was read, or its disk is failing", log.Path)
		default:
			panic(cause)
		}
		err = errors.Join(err, contents.Unmap())
	}()
	return read(contents)
}

// endsAfter reports whether a log has a record later than z. It checks nothing, so that
// a log which is not needed costs little, and its damage stops nothing.
func endsAfter(log File, z wire.Zxid) (later bool) {
	_ = mapLog(log, func(contents []byte) error {
		for rest := contents[fileHeaderSize:]; !later; {
			record, whole := recordAt(rest)
			if !whole {
				break
			}
			later, rest = record.zxid > z, rest[record.size():]
		}
		return nil
	})
	return later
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
			if !hasRecordAfter(contents[offset:], last) {
				return offset, nil
			}
			if _, writtenMeanwhile := recordAt(contents[offset:]); writtenMeanwhile {
				return offset, nil // ZooKeeper is running.
			}
			return offset, errors.New("a record is damaged, and later ones follow it")
		}
		if !sumHolds(contents[offset:], record) {
			return offset, errors.New("a record has the wrong checksum")
		}
		if err := visit(record); err != nil {
			return offset, err
		}
		last = record.zxid
		offset += record.size()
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
