package client

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"strings"

	"github.com/zabra/zabra/wire"
)

const defaultPort = "2181"

// chroot is the prefix of all paths on the server. It is empty for the root.
type chroot string

func (c chroot) add(path string) string {
	if path == "/" && c != "" {
		return string(c)
	}
	return string(c) + path
}

func (c chroot) holds(path string) bool {
	rest, ok := strings.CutPrefix(path, string(c))
	return ok && (rest == "" || rest[0] == '/')
}

func (c chroot) strip(path string) string {
	switch {
	case !c.holds(path):
		return path
	case path == string(c):
		return "/"
	}
	return path[len(c):]
}

// endpoint is a server as the user named it, and one of its addresses.
type endpoint struct{ host, port, ip string }

func (e endpoint) String() string { return net.JoinHostPort(e.host, e.port) }

func parseConnectString(text string) ([]endpoint, chroot, error) {
	list, root, _ := strings.Cut(strings.TrimSpace(text), "/")
	if root != "" {
		if root = "/" + root; root == "/" || !wire.ValidPath(root) {
			return nil, "", fmt.Errorf("%w: chroot %q is not a valid path", ErrBadArguments, root)
		}
	}
	var servers []endpoint
	for name := range strings.SplitSeq(list, ",") {
		if name = strings.TrimSpace(name); name == "" {
			continue
		}
		full := name
		if !strings.Contains(name, ":") || strings.HasSuffix(name, "]") {
			full += ":" + defaultPort
		}
		host, port, err := net.SplitHostPort(full)
		if number, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || number == 0 || host == "" {
			return nil, "", fmt.Errorf("%w: server %q is not host or host:port", ErrBadArguments, name)
		}
		servers = append(servers, endpoint{host: host, port: port})
	}
	if len(servers) == 0 {
		return nil, "", fmt.Errorf("%w: connect string %q names no server", ErrBadArguments, text)
	}
	return servers, chroot(root), nil
}

// ring offers the servers in turn, in an order of its own so that clients
// spread out. A name is resolved each time its turn comes, and all its
// addresses are offered: one name may stand for a whole ensemble.
type ring struct {
	servers []endpoint
	resolve func(ctx context.Context, host string) ([]string, error)
	turn    int
	untried []endpoint
}

func newRing(servers []endpoint, resolve func(context.Context, string) ([]string, error)) *ring {
	shuffle(servers)
	return &ring{servers: servers, resolve: resolve}
}

func (r *ring) next(ctx context.Context) (endpoint, error) {
	for len(r.untried) == 0 {
		server := r.servers[r.turn]
		r.turn = (r.turn + 1) % len(r.servers)
		ips, err := r.resolve(ctx, server.host)
		if err != nil {
			return server, err
		}
		for _, server.ip = range ips {
			r.untried = append(r.untried, server)
		}
		shuffle(r.untried)
	}
	server := r.untried[0]
	r.untried = r.untried[1:]
	return server, nil
}

// prefer makes server the next one offered.
func (r *ring) prefer(server endpoint) { r.untried = append([]endpoint{server}, r.untried...) }

// lapped reports whether the last address offered ended a lap.
func (r *ring) lapped() bool { return r.turn == 0 && len(r.untried) == 0 }

func shuffle(servers []endpoint) {
	rand.Shuffle(len(servers), func(i, j int) { servers[i], servers[j] = servers[j], servers[i] })
}
