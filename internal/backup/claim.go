package backup

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/zabra/zabra/wire"
)

const claimPrefix = "writer."

// ErrReplaced ends a backup when a later one has begun to write to its place.
var ErrReplaced = errors.New("another backup has taken over")

// claim is the name of an object that marks a place's writer. The highest counts, so a
// writer that was killed holds up nobody. It also says how far the log was stored,
// without which the loss of the newest objects would go unnoticed.
type claim string

func claims(ctx context.Context, place Place) ([]string, error) {
	sizes, err := place.List(ctx, claimPrefix)
	return slices.Sorted(maps.Keys(sizes)), err
}

func takeOver(ctx context.Context, place Place, stored wire.Zxid) (claim, error) {
	earlier, err := claims(ctx, place)
	if err != nil {
		return "", err
	}
	var number uint64
	if last, ok := lastOf(earlier); ok {
		if _, err := fmt.Sscanf(last, claimPrefix+"%016x", &number); err != nil {
			return "", fmt.Errorf("%v holds %q, which no backup wrote", place, last)
		}
	}
	c := claim(fmt.Sprintf("%s%016x.%s", claimPrefix, number+1, rand.Text()))
	if err := c.witness(ctx, place, stored); err != nil {
		return "", err
	}
	for _, name := range earlier {
		if err := place.Remove(ctx, name); err != nil {
			return "", err
		}
	}
	return c, nil
}

func (c claim) witness(ctx context.Context, place Place, stored wire.Zxid) error {
	return putStream(ctx, place, string(c), stored, stored)
}

func (c claim) check(ctx context.Context, place Place) error {
	all, err := claims(ctx, place)
	if last, _ := lastOf(all); err == nil && last > string(c) {
		return fmt.Errorf("%w in %v", ErrReplaced, place)
	}
	return err
}

// witnessed returns a zxid that the backup is known to have reached.
func witnessed(ctx context.Context, place Place) (wire.Zxid, error) {
	all, err := claims(ctx, place)
	last, ok := lastOf(all)
	if err != nil || !ok {
		return 0, err
	}
	_, info, err := readStream(ctx, place, last)
	return info.End, err
}
