package s3store

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
)

// An Object is one entry of a listing.
type Object struct {
	Name string
	Size int64
	// Stored is when it was written, by the store's clock.
	Stored time.Time
}

func (o Object) isDirectory() bool { return strings.HasSuffix(o.Name, "/") }

// list gives the objects and directories whose names start with prefix and come after a name. It does not descend.
func (s *Store) list(ctx context.Context, prefix, after string) (objects []Object, err error) {
	err = s.retry(ctx, func() error {
		// A page has its directories after its objects, so only a listing without any can be continued.
		if slices.ContainsFunc(objects, Object.isDirectory) {
			objects = nil
		}
		options, from := minio.ListObjectsOptions{Prefix: s.prefix + prefix}, after
		if len(objects) > 0 {
			from = objects[len(objects)-1].Name
		}
		if from != "" {
			options.StartAfter = s.prefix + from
		}
		for info := range s.client.ListObjectsIter(ctx, s.bucket, options) {
			if info.Err != nil {
				return info.Err
			}
			if name := strings.TrimPrefix(info.Key, s.prefix); name > from {
				objects = append(objects, Object{name, info.Size, info.LastModified})
			}
		}
		// The library ends a cancelled listing as if it were complete.
		return ctx.Err()
	})
	if err != nil {
		return nil, s.explain(err)
	}
	slices.SortFunc(objects, func(a, b Object) int { return strings.Compare(a.Name, b.Name) })
	return objects, nil
}

// collect lists a prefix, and keeps the objects that parse takes.
func collect[T any](ctx context.Context, s *Store, prefix string, parse func(Object) (T, bool)) (found []T, err error) {
	objects, err := s.list(ctx, prefix, "")
	for _, object := range objects {
		if value, ok := parse(object); ok {
			found = append(found, value)
		}
	}
	return found, err
}

func (s *Store) remove(ctx context.Context, name string) error {
	err := s.retry(ctx, func() error {
		return s.client.RemoveObject(ctx, s.bucket, s.prefix+name, minio.RemoveObjectOptions{})
	})
	// Google's store, unlike Amazon's, reports an object that is gone already.
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		return nil
	}
	return s.explain(err)
}

func (s *Store) urlOf(name string) string { return string(s.URL) + "/" + name }
