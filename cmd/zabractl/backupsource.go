package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/zabra/zabra/internal/backup"
	"github.com/zabra/zabra/internal/backup/s3"
	"github.com/zabra/zabra/internal/moment"
	"github.com/zabra/zabra/internal/zookeeper/apache"
	"github.com/zabra/zabra/internal/zookeeper/migrate"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// places opens the directory or the bucket of a continuous backup.
type places struct{ s3 s3.Options }

func (p *places) bind(cmd *cobra.Command) {
	cmd.Flags().StringVar(&p.s3.Endpoint, "s3-endpoint", "", "the S3 service's `URL`; by default $AWS_ENDPOINT_URL")
	cmd.Flags().BoolVar(&p.s3.Role, "s3-role", false, "use the machine's or the pod's role, and not $AWS_ACCESS_KEY_ID")
}

func isBucket(address string) bool { return strings.HasPrefix(address, s3.Scheme) }

func (p *places) open(address string) (backup.Place, error) {
	if !isBucket(address) {
		if strings.Contains(address, "://") {
			return nil, usagef("a continuous backup is in a directory, or in s3://bucket[/prefix]")
		}
		return backup.Directory(address), nil
	}
	o := p.s3
	o.Endpoint, o.Region = cmp.Or(o.Endpoint, os.Getenv("AWS_ENDPOINT_URL")), os.Getenv("AWS_REGION")
	o.AccessKey, o.SecretKey, o.SessionToken = os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY"), os.Getenv("AWS_SESSION_TOKEN")
	bucket, err := s3.Open(address, o)
	if err != nil {
		return nil, usageError{err}
	}
	return bucket, nil
}

// backupSource is what --from names: a file, or a continuous backup.
type backupSource struct {
	places
	from string
}

func (s *backupSource) bind(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.from, "from", "", "a `backup`: a file, - for stdin, or the directory or s3://bucket[/prefix] of a continuous one")
	s.places.bind(cmd)
}

func (s *backupSource) isContinuous() bool {
	info, err := os.Stat(s.from)
	return strings.Contains(s.from, "://") || err == nil && info.IsDir() && s.from != "-"
}

func (s *backupSource) read(ctx context.Context, atText string, use func(*backup.Backup, moment.Moment) error) error {
	var at moment.Moment
	place, err := s.open(s.from)
	if err != nil {
		return err
	}
	if atText != "" {
		if at, err = moment.Parse(atText, time.Now()); err != nil {
			return usagef("--at: %w", err)
		} else if at.IsZxid() && at.Zxid == 0 {
			return usagef("--at 0x0 is before the first transaction")
		}
	}
	return backup.Read(ctx, place, func(b *backup.Backup) error { return use(b, at) })
}

// tree also returns the latest zxid in the backup, which clients may have seen.
func (s *backupSource) tree(ctx context.Context, a *app, at string) (t *tree.Tree, newest wire.Zxid, err error) {
	if s.isContinuous() {
		err = s.read(ctx, at, func(b *backup.Backup, at moment.Moment) (err error) {
			t, err = b.Tree(ctx, at)
			newest = b.Newest
			// It cannot tell an ensemble that was idle from one that it no longer followed.
			if end := b.Spans[len(b.Spans)-1].Through; err == nil && at.Time.After(end.Time) {
				a.warnf("The backup has nothing after %v. If it was not running from then until %v, writes are missing.", end, at)
			}
			return err
		})
		return t, newest, err
	}
	in := a.in
	if s.from != "-" {
		f, err := os.Open(s.from)
		if err != nil {
			return nil, 0, err
		}
		defer f.Close()
		in = f
	}
	if at != "" {
		return nil, 0, usagef("--at needs a continuous backup: a file holds one moment")
	}
	if t, err = a.loadBackup(in, s.from); err != nil {
		return nil, 0, err
	}
	return t, t.Applied(), nil
}

func (i *inspection) runOnBackup(ctx context.Context) error {
	switch continuous := i.backup.isContinuous(); {
	case i.txns && !continuous:
		return usagef("--txns needs a continuous backup: a file holds one moment")
	case i.txns:
		return i.backup.read(ctx, i.at, func(b *backup.Backup, at moment.Moment) error {
			return b.Transactions(ctx, at, migrate.InZooKeeperShape(func(txn *apache.Txn) error {
				i.printTxn(txn)
				return i.out.failure()
			}))
		})
	case continuous && i.wantsVerdict():
		return i.backup.read(ctx, i.at, func(b *backup.Backup, at moment.Moment) error { return i.verifyBackup(ctx, b, at) })
	}
	t, newest, err := i.backup.tree(ctx, i.app, i.at)
	switch {
	case err != nil:
		return err
	case i.wantTree:
		return i.printTree(ctx, t)
	case i.copyTo.DataDir != "":
		return i.writeCopy(ctx, t, newest)
	}
	contents := contentsOf(t, i.backup.from)
	i.print(contents, fmt.Sprintf("backup: %v\n", contents))
	return nil
}

type spanJSON struct {
	FromZxid    string `json:"fromZxid"`
	FromTime    int64  `json:"fromTime"`
	ThroughZxid string `json:"throughZxid"`
	ThroughTime int64  `json:"throughTime"`
	GapAfter    string `json:"gapAfter,omitempty"`
}

type backupVerdictJSON struct {
	contentsJSON
	Spans        []spanJSON `json:"spans"`
	Snapshots    int        `json:"snapshots"`
	Transactions int        `json:"transactions"`
}

func (i *inspection) verifyBackup(ctx context.Context, b *backup.Backup, at moment.Moment) (damage error) {
	var verdict backupVerdictJSON
	var text strings.Builder
	verdict.Snapshots, verdict.Transactions, damage = b.Verify(ctx)
	for n, s := range b.Spans {
		span := spanJSON{FromZxid: s.From.Zxid.String(), FromTime: s.From.Time.UnixMilli(), ThroughZxid: s.Through.Zxid.String(), ThroughTime: s.Through.Time.UnixMilli()}
		fmt.Fprintf(&text, "from %v through %v\n", s.From, s.Through)
		if n < len(b.Spans)-1 {
			cause, err := b.GapAfter(ctx, s)
			span.GapAfter, damage = cause, errors.Join(damage, err)
			fmt.Fprintf(&text, "gap: %q\n", cause)
		}
		verdict.Spans = append(verdict.Spans, span)
	}
	if damage != nil {
		return damage
	}
	t, err := b.Tree(ctx, at)
	if err != nil {
		return err
	}
	verdict.contentsJSON = contentsOf(t, i.backup.from)
	fmt.Fprintf(&text, "%s and %s ok\nbackup: %v\n",
		english.Plural(verdict.Snapshots, "snapshot", ""), english.Plural(verdict.Transactions, "transaction", ""), verdict.contentsJSON)
	i.print(verdict, text.String())
	return nil
}
