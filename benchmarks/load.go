package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/zabra/zabra/benchmarks/internal/load"
	"github.com/zabra/zabra/benchmarks/internal/raw"
)

type loadOptions struct {
	servers raw.Servers
	data    *load.Dataset
	spec    load.Spec
	warmUp  time.Duration
	asJSON  bool
}

func parseLoad(args []string, stderr io.Writer) (*loadOptions, error) {
	var o loadOptions
	flags := newFlags("load [flags] HOST:PORT...", stderr)
	flags.IntVar(&o.spec.Sessions, "sessions", 16, "sessions, spread evenly over the servers")
	flags.IntVar(&o.spec.Depth, "depth", 64, "requests that each session keeps in flight")
	flags.Float64Var(&o.spec.Rate, "rate", 0, "send this many requests a second in all, whatever is in flight, and time each from when it was due")
	mix := flags.StringToInt("mix", load.Writes(10), "weights of get, set, exists, children, list (getChildren2), churn (create and delete in turn) and multi (of five writes)")
	nodes := flags.Int("nodes", 10_000, "nodes, picked uniformly")
	perParent := flags.Int("per-parent", 1000, "nodes under each parent")
	nameSize := flags.Int("name-size", 0, "pad the nodes' names to this many bytes")
	valueSize := flags.Int("value-size", 100, "bytes in each node")
	flags.DurationVar(&o.spec.Duration, "duration", 10*time.Second, "how long to measure")
	flags.DurationVar(&o.warmUp, "warm-up", time.Second, "how long to run before measuring")
	flags.BoolVar(&o.asJSON, "json", false, "print JSON instead of a table")
	canned := flags.Bool("null", false, "the server is the null server: create nothing, only get (or only list, with --mix list=1), and expect its canned reply")
	useTLS := flags.Bool("tls", false, "connect with TLS; the next three imply it")
	ca := flags.String("tls-ca", "", "PEM `file` of the authorities to trust, instead of the system's")
	cert := flags.String("tls-cert", "", "PEM `file` of the client's certificate")
	key := flags.String("tls-key", "", "PEM `file` of its key")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	o.servers.Addresses = strings.Fields(strings.ReplaceAll(strings.Join(flags.Args(), " "), ",", " "))
	if len(o.servers.Addresses) == 0 {
		return nil, errors.New("name at least one server, such as 127.0.0.1:2181")
	}
	var err error
	if o.data, err = newDataset(*nodes, *perParent, *nameSize, *valueSize); err != nil {
		return nil, err
	}
	o.spec.Mix = *mix
	if o.data.Canned = *canned; *canned && !listsOnly(o.spec.Mix) {
		o.spec.Mix = load.Writes(0)
	}
	if *useTLS || *ca+*cert+*key != "" {
		o.servers.TLS, err = clientTLS(*ca, *cert, *key)
	}
	return &o, errors.Join(err, o.spec.Validate())
}

func listsOnly(mix load.Mix) bool { return len(mix) == 1 && mix["list"] > 0 }

func newDataset(nodes, perParent, nameSize, valueSize int) (*load.Dataset, error) {
	switch {
	case nodes < 1 || nodes > 1e9 || perParent < 1 || perParent > 1e9:
		return nil, errors.New("--nodes and --per-parent must be between 1 and 1,000,000,000")
	case nameSize < 0 || nameSize > load.MaxNameSize:
		return nil, fmt.Errorf("--name-size must be between 0 and %d", load.MaxNameSize)
	case valueSize < 0 || valueSize > 64<<20:
		return nil, errors.New("--value-size must be between 0 and 64 MiB")
	}
	data := load.NewDataset(nodes, perParent, valueSize)
	data.PadNames(nameSize)
	return data, nil
}

func clientTLS(caFile, certFile, keyFile string) (*tls.Config, error) {
	config := &tls.Config{}
	if caFile != "" {
		pem, err := os.ReadFile(caFile)
		if err != nil {
			return nil, fmt.Errorf("--tls-ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--tls-ca: %s holds no PEM certificate", caFile)
		}
	}
	if certFile+keyFile != "" {
		pair, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func runLoad(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	o, err := parseLoad(args, stderr)
	if err != nil {
		return err
	}
	result, err := o.measure(ctx, stderr)
	if err == nil {
		err = printResult(stdout, result, o.asJSON)
	} else if ctx.Err() != nil {
		err = fmt.Errorf("interrupted: %w", err)
	}
	return errors.Join(err, o.data.Remove(o.servers))
}

func (o *loadOptions) measure(ctx context.Context, stderr io.Writer) (load.Result, error) {
	if !o.data.Canned {
		fmt.Fprintf(stderr, "Creating %d nodes under %s, to be removed afterwards\n", o.data.Nodes, o.data.Root())
		if err := o.data.Create(ctx, o.servers); err != nil {
			return load.Result{}, err
		}
	}
	if warm := o.spec; o.warmUp > 0 {
		warm.Duration, warm.Progress = o.warmUp, progress(stderr, "warming up")
		if _, err := load.Run(ctx, o.servers, o.data, warm); err != nil {
			return load.Result{}, err
		}
	}
	o.spec.Progress = progress(stderr, "measuring")
	return load.Run(ctx, o.servers, o.data, o.spec)
}

func progress(w io.Writer, phase string) func(time.Duration, int64) {
	var lastElapsed time.Duration
	var lastReplies int64
	return func(elapsed time.Duration, replies int64) {
		rate := float64(replies-lastReplies) / (elapsed - lastElapsed).Seconds()
		fmt.Fprintf(w, "%s %4.0f s %10.0f replies/s\n", phase, elapsed.Seconds(), rate)
		lastElapsed, lastReplies = elapsed, replies
	}
}

func printResult(w io.Writer, result load.Result, asJSON bool) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	latency := map[string]float64{}
	rows := fmt.Sprintf("replies\t%d\nseconds\t%.2f\nreplies/s\t%.0f\n", result.Replies(), result.Elapsed.Seconds(), result.PerSecond())
	for _, p := range []float64{50, 90, 99, 99.9, 99.99, 100} {
		name := fmt.Sprint("p", p)
		latency[name] = float64(result.Percentile(p)) / float64(time.Microsecond)
		rows += fmt.Sprintf("%s\t%v\n", name, result.Percentile(p).Round(time.Microsecond))
	}
	if asJSON {
		return json.NewEncoder(w).Encode(map[string]any{
			"replies": result.Replies(), "seconds": result.Elapsed.Seconds(),
			"replies_per_second": result.PerSecond(), "latency_us": latency,
		})
	}
	fmt.Fprint(table, rows)
	return table.Flush()
}
