// Package audit records who changed what, with the fields of ZooKeeper's audit log.
//
// Records are written by a goroutine of their own, and none is ever dropped. The
// caller bounds the backlog by holding writes back while the log is Full.
package audit

import (
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/zabra/zabra/internal/auth"
)

// Client is who asked for a write.
type Client struct {
	Addr       netip.Addr
	Identities []auth.Identity
}

// record's empty fields are left out.
type record struct {
	at                                                          time.Time
	session, user, ip, operation, znode, znodeType, acl, result string
	target, terms                                               string // of an operator's order
}

func (r *record) fields() []slog.Attr {
	var fields []slog.Attr
	for _, f := range [][2]string{
		{"session", r.session}, {"user", r.user}, {"ip", r.ip}, {"operation", r.operation},
		{"znode", r.znode}, {"znode_type", r.znodeType}, {"acl", r.acl}, {"target", r.target}, {"terms", r.terms}, {"result", r.result},
	} {
		if f[1] != "" {
			fields = append(fields, slog.String(f[0], f[1]))
		}
	}
	return fields
}

// Log is an open audit log.
type Log struct {
	logger     *slog.Logger
	serverUser string
	backlog    *backlog
	done       chan struct{}
	path       string

	mu     sync.Mutex // guards file and closed, and is held during a write
	file   *os.File   // nil while records go to logger
	closed bool
}

// Open appends to the file at path, or to logger if path is empty, and records the server's start.
func Open(path, serverUser string, logger *slog.Logger) (*Log, error) {
	l := &Log{logger: logger, serverUser: serverUser, backlog: newBacklog(), done: make(chan struct{}), path: path}
	if err := l.Reopen(); err != nil {
		return nil, err
	}
	go l.writeAll()
	l.add(record{user: serverUser, operation: "serverStart", result: "success"})
	return l, nil
}

// Close records the server's stop, and waits until all is written.
func (l *Log) Close() error {
	l.add(record{user: l.serverUser, operation: "serverStop", result: "invoked"})
	l.backlog.close()
	<-l.done
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	return l.replaceFile(nil)
}

// Reopen goes on in the file that has the path now. If it cannot open that, it keeps the old one.
func (l *Log) Reopen() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.path == "" || l.closed {
		return nil
	}
	file, err := os.OpenFile(l.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return l.replaceFile(file)
}

func (l *Log) replaceFile(file *os.File) (err error) {
	if l.file != nil {
		err = l.file.Close()
	}
	l.file = file
	return err
}

// Full reports whether the writer has fallen far behind.
func (l *Log) Full() bool { return l.backlog.full() }

func (l *Log) add(r record) {
	r.at = time.Now()
	l.backlog.add(r)
}

func (l *Log) writeAll() {
	for batch := l.backlog.take(); batch != nil; batch = l.backlog.take() {
		if !l.writeToFile(batch) {
			l.logRecords(batch)
		}
	}
	close(l.done)
}

// logRecords goes to the handler directly, so that no log level can turn auditing off.
func (l *Log) logRecords(batch []record) {
	for i := range batch {
		entry := slog.NewRecord(batch[i].at, slog.LevelInfo, "audit", 0)
		entry.AddAttrs(batch[i].fields()...)
		_ = l.logger.Handler().Handle(context.Background(), entry) // There is nowhere else to report.
	}
}

func (l *Log) writeToFile(batch []record) (written bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file == nil {
		return false
	}
	var text []byte
	for i := range batch {
		text = append(text, batch[i].line()...)
	}
	_, err := l.file.Write(text)
	if err != nil {
		l.logger.Error("cannot write to zabra.audit.file; records go to this log until SIGHUP or the next start", "error", err)
		_ = l.replaceFile(nil) // The write's error says more.
	}
	return err == nil
}

func (r *record) line() string {
	var line strings.Builder
	line.WriteString(r.at.UTC().Format("2006-01-02T15:04:05.000Z"))
	for _, f := range r.fields() {
		value := f.Value.String()
		if value[0] == '"' || !utf8.ValidString(value) || strings.ContainsFunc(value, func(c rune) bool { return !unicode.IsPrint(c) }) {
			value = strconv.Quote(value)
		}
		fmt.Fprintf(&line, "\t%s=%s", f.Key, value)
	}
	return line.String() + "\n"
}
