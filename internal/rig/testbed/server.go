package testbed

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/zabra/zabra/internal/rig/ports"
	"github.com/zabra/zabra/wire"
)

// Server is one member, running or not. Its ports and data outlive its processes.
type Server struct {
	ID wire.ServerID
	// Addr is the client address.
	Addr                                 string
	ClientPort, QuorumPort, ElectionPort int
	// AdminPort is used if admin.enableServer is true. SparePort is reserved for
	// the caller, as a secureClientPort for example.
	AdminPort, SparePort     int
	Dir, DataDir, ConfigFile string
	// Link carries nothing unless the cluster is Proxied.
	Link Link

	// The fields below may be changed, and take effect at the next start.

	// Options starts as a copy of the cluster's.
	Options  Options
	Observer bool
	// Members are the servers that zoo.cfg lists; nil means the whole cluster.
	Members []*Server
	// KeepConfig leaves zoo.cfg as it is, instead of writing it afresh.
	KeepConfig bool

	cluster *Cluster
	ports   ports.Block
	process atomic.Pointer[process]
	paused  atomic.Bool
}

func newServer(c *Cluster, id wire.ServerID) (*Server, error) {
	dir, err := filepath.Abs(filepath.Join(c.options.Dir, fmt.Sprint("server", id)))
	if err != nil {
		return nil, err
	}
	block, err := ports.Reserve()
	if err != nil {
		return nil, err
	}
	s := &Server{
		ID: id, Addr: ports.Address(block.Port(0)),
		ClientPort: block.Port(0), QuorumPort: block.Port(1), ElectionPort: block.Port(2),
		AdminPort: block.Port(3), SparePort: block.Port(4),
		Dir: dir, DataDir: filepath.Join(dir, "data"), ConfigFile: filepath.Join(dir, "conf", "zoo.cfg"),
		Options: c.options, cluster: c, ports: block,
	}
	s.Options.Settings, s.Options.Properties = map[string]string{}, map[string]string{}
	maps.Copy(s.Options.Settings, c.options.Settings)
	maps.Copy(s.Options.Properties, c.options.Properties)
	return s, nil
}

func (s *Server) String() string { return fmt.Sprintf("%v %d", s.Options.Kind, s.ID) }

// Word sends a four-letter word and returns the answer.
func (s *Server) Word(word string) (string, error) { return s.word(word, wordTimeout) }

func (s *Server) word(word string, timeout time.Duration) (string, error) {
	conn, err := net.DialTimeout("tcp", s.Addr, timeout)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(timeout)); err != nil {
		return "", err
	}
	if _, err := io.WriteString(conn, word); err != nil {
		return "", err
	}
	answer, err := io.ReadAll(conn)
	return string(answer), err
}

const wordTimeout = 5 * time.Second

// Status is what srvr says.
type Status struct {
	// Mode is standalone, leader, follower, observer or read-only.
	Mode  string
	Zxid  wire.Zxid
	Nodes int
}

// Status asks srvr. It fails if the server is not serving.
func (s *Server) Status() (Status, error) { return s.status(wordTimeout) }

func (s *Server) status(timeout time.Duration) (Status, error) {
	answer, err := s.word("srvr", timeout)
	if err != nil {
		return Status{}, err
	}
	fields := map[string]string{}
	for line := range strings.Lines(answer) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
		fields[name] = value
	}
	zxid, zxidErr := strconv.ParseInt(fields["Zxid"], 0, 64)
	nodes, nodesErr := strconv.Atoi(fields["Node count"])
	if fields["Mode"] == "" || zxidErr != nil || nodesErr != nil {
		return Status{}, fmt.Errorf("%v answers srvr with %q", s, answer)
	}
	return Status{Mode: fields["Mode"], Zxid: wire.Zxid(zxid), Nodes: nodes}, nil
}

// Mode returns the mode in srvr, or "" if the server is not serving.
func (s *Server) Mode() string {
	status, _ := s.Status()
	return status.Mode
}

// WaitServing waits until srvr shows a mode. It fails at once if the process ends.
func (s *Server) WaitServing(ctx context.Context) error {
	// ZooKeeper never answers a word that comes too early in its start.
	timeout := 100 * time.Millisecond
	err := Await(ctx, func() error {
		if !s.Running() {
			return nil
		}
		_, err := s.status(timeout)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			timeout = min(2*timeout, wordTimeout)
		}
		return err
	})
	if !s.Running() {
		err = fmt.Errorf("it is not running (exit: %w)", s.Wait(ctx))
	}
	if err != nil {
		return fmt.Errorf("%v is not serving: %w; its log ends:\n%s", s, err, s.LogTail(20))
	}
	return nil
}

// Log returns all that the server's processes have printed.
func (s *Server) Log() string {
	text, _ := os.ReadFile(s.logFile()) // There is none before the first start.
	return string(text)
}

// LogTail returns the last lines of Log.
func (s *Server) LogTail(lines int) string {
	all := strings.SplitAfter(s.Log(), "\n")
	return strings.Join(all[max(0, len(all)-lines-1):], "")
}

func (s *Server) logFile() string { return filepath.Join(s.Dir, "server.log") }

// Wipe removes a stopped server's data. The next start writes myid again.
func (s *Server) Wipe() error { return os.RemoveAll(s.DataDir) }
