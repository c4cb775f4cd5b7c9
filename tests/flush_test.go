//go:build interop

package tests

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
)

// Killing a process keeps the page cache, so only its system calls can show that a
// write was on disk before it was acknowledged. Each write has a unique name, which
// appears in the request, the log and the reply, and data that ends on another page.
func TestInteropNoAcknowledgementBeforeFlush(t *testing.T) {
	t.Parallel()
	const clients, rounds, depth = 8, 25, 2
	traceFile := filepath.Join(t.TempDir(), "trace")
	s := start(t, testbed.Options{
		Settings: settings{"preAllocSize": "64"},
		Wrapper: []string{
			"strace", "-D", "-f", "-y", "-s", "1000000", "-o", traceFile,
			"-e", "trace=mmap,msync,/^rename,/^(read|write)v?$,/^(send|recv)(to|from|msg)$",
			"-e", "inject=msync:delay_enter=5ms", // A slow disk, which a hasty reply would surely beat.
		},
	}).Servers[0]
	filler, writers := strings.Repeat("x", os.Getpagesize()+500), newCrowd(t)
	for id := range clients {
		c := connect(t, s)
		writers.clients.Go(func() {
			for round := range rounds {
				var requests []testbed.Request
				for i := range depth {
					name := fmt.Sprintf("write-%06d", (id*rounds+round)*depth+i)
					requests = append(requests, create("/"+name, filler+"end-of-"+name))
				}
				if _, err := c.Pipeline(requests...); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.stop()
	s.Kill()

	var text []byte
	await(t, func() (err error) {
		if text, err = os.ReadFile(traceFile); !regexp.MustCompile(fmt.Sprintf(`(?m)^%d +\+\+\+ killed`, s.Pid())).Match(text) {
			return fmt.Errorf("strace has not finished (%w)", err)
		}
		return nil
	})
	trace, segments := parseTrace(string(text)), 0
	checked := map[string]bool{}
	for _, file := range dataFiles(t, s.DataDir, "log.") {
		content, err := os.ReadFile(file)
		check(t, err)
		for _, at := range regexp.MustCompile(`/write-\d{6}`).FindAllIndex(content, -1) {
			name := string(content[at[0]+1 : at[1]])
			end := bytes.Index(content, []byte("end-of-"+name)) + len("end-of-"+name)
			check(t, trace.flushedInTime(name, file, int64(at[0]), int64(end)))
			checked[name] = true
		}
		segments++
	}
	if len(checked) != clients*rounds*depth || segments < 20 {
		t.Errorf("found %d writes in %d segments", len(checked), segments)
	}
}

// trace holds what strace saw. Times are line numbers.
type trace struct {
	mappings           []*mapping
	flushes            []flush
	received, answered map[string]int
}

type mapping struct {
	file          string // as last renamed
	address, size int64
}

type flush struct {
	*mapping
	from, to     int64 // in the file
	began, ended int
}

var (
	mmapCall   = regexp.MustCompile(`^mmap\(\w+, (\d+), [^,]+, MAP_SHARED[^,]*, \d+<(.*)>, 0\) += (0x\w+)`)
	msyncCall  = regexp.MustCompile(`^msync\((0x\w+), (\d+), MS_SYNC\) += 0`)
	renameCall = regexp.MustCompile(`^rename\w*\([^"]*"([^"]+)"[^"]*"([^"]+)".* = 0`)
	socketCall = regexp.MustCompile(`^(read|recv|write|send)\w*\(\d+<(socket|TCP)`)
	writeName  = regexp.MustCompile(`write-\d{6}`)
)

func parseTrace(text string) *trace {
	t := &trace{received: map[string]int{}, answered: map[string]int{}}
	type entry struct {
		text string
		line int
	}
	unfinished := map[string]entry{} // by thread
	for now, line := range strings.Split(text, "\n") {
		thread, call, _ := strings.Cut(line, " ")
		call = strings.TrimSpace(call)
		if head, cut := strings.CutSuffix(call, " <unfinished ...>"); cut {
			unfinished[thread] = entry{head, now}
		} else if _, tail, resumed := strings.Cut(call, " resumed>"); resumed {
			t.add(unfinished[thread].text+tail, unfinished[thread].line, now)
		} else {
			t.add(call, now, now)
		}
	}
	return t
}

func (t *trace) add(call string, began, ended int) {
	number := func(text string) int64 {
		n, _ := strconv.ParseInt(text, 0, 64) // The patterns admit only numbers.
		return n
	}
	if m := mmapCall.FindStringSubmatch(call); m != nil {
		t.mappings = append(t.mappings, &mapping{file: m[2], address: number(m[3]), size: number(m[1])})
	} else if m := renameCall.FindStringSubmatch(call); m != nil {
		for _, mapped := range t.mappings {
			if mapped.file == m[1] {
				mapped.file = m[2]
			}
		}
	} else if m := msyncCall.FindStringSubmatch(call); m != nil {
		for _, mapped := range slices.Backward(t.mappings) { // Addresses are reused.
			if from := number(m[1]) - mapped.address; from >= 0 && from < mapped.size {
				t.flushes = append(t.flushes, flush{mapped, from, from + number(m[2]), began, ended})
				break
			}
		}
	} else if m := socketCall.FindStringSubmatch(call); m != nil {
		first, when := t.answered, began
		if m[1] == "read" || m[1] == "recv" {
			first, when = t.received, ended
		}
		for _, name := range writeName.FindAllString(call, -1) {
			if first[name] == 0 {
				first[name] = when
			}
		}
	}
}

// flushedInTime wants an msync of the write's bytes between its request and its reply.
func (t *trace) flushedInTime(name, file string, from, to int64) error {
	received, answered := t.received[name], t.answered[name]
	if received == 0 || answered == 0 || to <= from {
		return fmt.Errorf("%s is missing from the trace or the log", name)
	}
	for _, f := range t.flushes {
		if f.file == file && f.from <= from && to <= f.to && received < f.began && f.ended < answered {
			return nil
		}
	}
	return fmt.Errorf("%s, at %d-%d of %s, was acknowledged before it was flushed", name, from, to, file)
}
