package client

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/zabra/zabra/wire"
)

const configPath = "/zookeeper/config"

// MembershipChange is either a whole new list of Members, or servers that are
// Joining and Leaving. A server is a line like "server.4=host:2888:3888;2181".
type MembershipChange struct {
	Members []string
	Joining []string
	Leaving []wire.ServerID
}

// Config returns the ensemble's membership: a line for each server, and then
// its version. It ignores the chroot, and is empty on a standalone server.
func (c *Client) Config(ctx context.Context) (string, Stat, error) {
	r, err := c.do(ctx, request{op: wire.OpGetData, path: configPath, unrooted: true})
	return string(r.Data), r.Stat, err
}

// ConfigWatch is [Client.Config] with a watch for the next change.
func (c *Client) ConfigWatch(ctx context.Context) (string, Stat, *Watch, error) {
	r, w, err := c.doWatched(ctx, request{op: wire.OpGetData, path: configPath, unrooted: true}, watchData)
	return string(r.Data), r.Stat, w, err
}

// Reconfig changes the membership, if version is the present one's or
// [AnyVersion], and returns the new one as [Client.Config] would.
func (c *Client) Reconfig(ctx context.Context, change MembershipChange, version Zxid) (string, Stat, error) {
	r := request{op: wire.OpReconfig}
	if len(change.Members) > 0 && len(change.Joining)+len(change.Leaving) > 0 {
		return "", Stat{}, r.failure(fmt.Errorf("%w: Members cannot go with Joining or Leaving", ErrBadArguments))
	}
	var leaving []string
	for _, id := range change.Leaving {
		leaving = append(leaving, strconv.FormatInt(int64(id), 10))
	}
	for _, list := range [][]string{change.Joining, leaving, change.Members} {
		if len(list) == 0 {
			r.data = wire.AppendBuffer(r.data, nil) // An empty list of members would replace them all.
		} else {
			r.data = wire.AppendString(r.data, strings.Join(list, ","))
		}
	}
	r.data = wire.AppendInt64(r.data, version)
	result, err := c.do(ctx, r)
	return string(result.Data), result.Stat, err
}
