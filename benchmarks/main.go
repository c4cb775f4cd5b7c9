// Command benchmarks measures servers that speak ZooKeeper's protocol.
// BENCHMARKS.md gives the method and the results.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/zabra/zabra/benchmarks/internal/limit"
	"github.com/zabra/zabra/benchmarks/internal/load"
)

const usage = `Usage: go run ./benchmarks COMMAND [flags]

  load     Put load on servers that you name, and report throughput and latency
  compare  Start Zabra and ZooKeeper, run the scenarios and update the report
  report   Write the tables and charts again from the stored results
  null     Run a server that answers everything with one canned reply

Each command takes --help.
`

type command func(ctx context.Context, args []string, stdout, stderr io.Writer) error

func main() {
	commands := map[string]command{"load": runLoad, "compare": runCompare, "report": runReport, "null": runNull}
	if len(os.Args) < 2 || commands[os.Args[1]] == nil {
		fmt.Fprint(os.Stderr, usage)
		os.Exit(2)
	}
	// The first signal asks for a clean stop. A second one kills, but not at
	// once: timeout(1) sends every signal twice.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, stop) })
	// A reader such as head may leave early. That must not skip the clean-up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if err := commands[os.Args[1]](ctx, os.Args[2:], os.Stdout, os.Stderr); err != nil && !errors.Is(err, pflag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "benchmarks:", err)
		os.Exit(1)
	}
}

func newFlags(synopsis string, stderr io.Writer) *pflag.FlagSet {
	flags := pflag.NewFlagSet("benchmarks", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.SetOutput(stderr)
	flags.Usage = func() { fmt.Fprintf(stderr, "Usage: go run ./benchmarks %s\n\n%s", synopsis, flags.FlagUsages()) }
	return flags
}

func runNull(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	flags := newFlags("null [flags]", stderr)
	address := flags.String("listen", "127.0.0.1:0", "where to listen; the address is printed")
	size := flags.Int("value-size", 100, "bytes in the canned value")
	children := flags.Int("per-parent", 1000, "names in the canned listing")
	nameSize := flags.Int("name-size", 0, "pad those names to this many bytes")
	if err := flags.Parse(args); err != nil {
		return err
	}
	data, err := newDataset(*children, *children, *nameSize, *size)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	fmt.Fprintln(stdout, listener.Addr())
	if err := limit.ServeNull(listener, load.AppendValue(nil, *size, 0, 1), data.AppendListing(nil)); ctx.Err() == nil {
		return err
	}
	return nil
}
