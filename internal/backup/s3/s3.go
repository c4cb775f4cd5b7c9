// Package s3 keeps a continuous backup in a bucket. Only zabractl imports it, so that no server links its library.
package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// Scheme begins the address of a bucket.
const Scheme = "s3://"

// Options say where the service is. Nothing is looked for that they do not name.
type Options struct {
	// Endpoint is a URL without a path.
	Endpoint string
	// Region is asked of the endpoint if it is empty.
	Region                             string
	AccessKey, SecretKey, SessionToken string
	// Role takes the credentials of the machine's or the pod's role, in place of keys.
	Role bool
}

// Bucket is a backup.Place.
type Bucket struct {
	client         minio.Core
	bucket, prefix string
}

// Open takes s3://bucket[/prefix]. It makes no call.
func Open(address string, o Options) (*Bucket, error) {
	bucket, prefix, _ := strings.Cut(strings.TrimPrefix(address, Scheme), "/")
	if bucket == "" || strings.ContainsAny(bucket, ":@") {
		return nil, errors.New("a bucket's address is s3://bucket[/prefix]")
	}
	if prefix = strings.Trim(prefix, "/"); prefix != "" {
		prefix += "/"
	}
	endpoint, err := url.Parse(o.Endpoint)
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.User != nil || strings.Trim(endpoint.Path, "/") != "" {
		return nil, errors.New("S3 needs --s3-endpoint or AWS_ENDPOINT_URL, as http[s]://host[:port]")
	}
	keys := credentials.NewStaticV4(o.AccessKey, o.SecretKey, o.SessionToken)
	if o.Role {
		keys = credentials.NewIAM("")
	} else if o.AccessKey == "" || o.SecretKey == "" {
		return nil, errors.New("S3 needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or --s3-role")
	}
	client, err := minio.New(endpoint.Host, &minio.Options{Creds: keys, Secure: endpoint.Scheme == "https", Region: o.Region, MaxRetries: 3})
	if err != nil {
		return nil, err
	}
	return &Bucket{minio.Core{Client: client}, bucket, prefix}, nil
}

func (b *Bucket) String() string { return Scheme + b.bucket + "/" + b.prefix }

func (b *Bucket) explain(name string, err error) error {
	if err == nil {
		return nil
	} else if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		err = fs.ErrNotExist
	}
	return fmt.Errorf("%v%s: %w", b, name, err)
}

// Put implements backup.Place.
func (b *Bucket) Put(ctx context.Context, name string, content *io.SectionReader) error {
	_, err := b.client.Client.PutObject(ctx, b.bucket, b.prefix+name, content, content.Size(), minio.PutObjectOptions{SendContentMd5: true})
	return b.explain(name, err)
}

// Open implements backup.Place.
func (b *Bucket) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	content, _, _, err := b.client.GetObject(ctx, b.bucket, b.prefix+name, minio.GetObjectOptions{})
	return content, b.explain(name, err)
}

// List implements backup.Place.
func (b *Bucket) List(ctx context.Context, prefix string) (map[string]int64, error) {
	sizes := map[string]int64{}
	for object := range b.client.ListObjectsIter(ctx, b.bucket, minio.ListObjectsOptions{Prefix: b.prefix + prefix}) {
		if object.Err != nil {
			return nil, b.explain("", object.Err)
		}
		sizes[strings.TrimPrefix(object.Key, b.prefix)] = object.Size
	}
	return sizes, ctx.Err() // The listing just stops when ctx ends.
}

// Remove implements backup.Place.
func (b *Bucket) Remove(ctx context.Context, name string) error {
	return b.explain(name, b.client.RemoveObject(ctx, b.bucket, b.prefix+name, minio.RemoveObjectOptions{}))
}
