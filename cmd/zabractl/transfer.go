package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/spf13/cobra"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/wire"
)

func (a *app) transferLeaderCommand() *cobra.Command {
	server := adminServer{app: a}
	return server.bind(a.command("transfer-leader [--admin host:port] [id]", "Make the voter with this id the leader, or any other that is in step", 0, 1,
		func(ctx context.Context, args []string) (err error) {
			var id wire.ServerID
			if len(args) == 0 {
				id, err = server.transferToAnother(ctx)
			} else if id, err = member.ParseID(args[0]); err != nil {
				return usageError{err}
			} else {
				err = server.transferTo(ctx, id)
			}
			if err == nil {
				a.print(map[string]wire.ServerID{"leader": id}, fmt.Sprintf("Server %d leads\n", id))
			}
			return err
		}))
}

func (s *adminServer) transferTo(ctx context.Context, id wire.ServerID) error {
	body, err := s.call(ctx, http.MethodPost, fmt.Sprint("transfer_leader?to=", id))
	if err != nil {
		return err
	}
	return body.Close()
}

// transferToAnother tries the voters in turn. The leader refuses one that is not in step.
func (s *adminServer) transferToAnother(ctx context.Context) (wire.ServerID, error) {
	var view struct {
		Voters map[wire.ServerID]struct{} `json:"current_config"`
	}
	if err := s.report(ctx, http.MethodGet, "voting_view", nil, &view); err != nil {
		return 0, err
	}
	if len(view.Voters) < 2 {
		return 0, errors.New("there is no other voter to hand over to")
	}
	first, err := s.leader(ctx)
	if err != nil {
		return 0, err
	}
	delete(view.Voters, first)
	var refusals []error
	for _, id := range slices.Sorted(maps.Keys(view.Voters)) {
		err := s.transferTo(ctx, id)
		if err == nil || errors.Is(err, client.ErrNoAuth) || errors.Is(err, client.ErrNoServer) || ctx.Err() != nil {
			return id, err
		}
		if now, err := s.leader(ctx); err == nil && now != first {
			return now, nil
		}
		refusals = append(refusals, err)
	}
	return 0, errors.Join(refusals...)
}

func (s *adminServer) leader(ctx context.Context) (wire.ServerID, error) {
	var answer struct {
		ID wire.ServerID `json:"leader_id"`
	}
	err := s.report(ctx, http.MethodGet, "leader", nil, &answer)
	return answer.ID, err
}
