package s3store

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/semaphore"
)

const (
	parallelRequests = 32
	// A larger object is fetched in pieces of pieceSize. aheadSize bounds those that wait to be read.
	pieceSize = 4 << 20
	aheadSize = 64 << 20
)

// get reads length bytes from an offset, or fewer if the object ends.
// After a broken connection it asks only for the rest of an object whose size is expected, since that never changes.
// A head has none, and is read anew, since it may have been rewritten meanwhile.
func (s *Store) get(ctx context.Context, name string, offset, length, expected int64) ([]byte, error) {
	content := bytes.NewBuffer(make([]byte, 0, expected+bytes.MinRead))
	for complete := false; !complete; {
		err := s.retry(ctx, func() error {
			if expected == 0 {
				content.Reset()
			}
			options, have := minio.GetObjectOptions{}, int64(content.Len())
			if offset+have > 0 || expected == length {
				_ = options.SetRange(offset+have, offset+length-1) // they are in order
			}
			body, _, header, err := s.client.GetObject(ctx, s.bucket, s.prefix+name, options)
			if err != nil {
				return err
			}
			defer body.Close()
			if header.Get("Content-Range") == "" { // the whole object has come
				if _, err := io.CopyN(io.Discard, body, offset+have); err != nil {
					return err
				}
			}
			n, err := content.ReadFrom(io.LimitReader(body, length-have))
			// Progress starts the patience anew.
			if complete = err == nil || have+n == length; n > 0 && expected > 0 {
				return nil
			}
			return err
		})
		switch minio.ToErrorResponse(err).Code {
		case minio.NoSuchKey:
			return nil, missingError{s.damaged(name, "is missing")}
		case minio.InvalidRange: // it ends before that, which its reader notices
			return content.Bytes(), nil
		}
		if err != nil {
			return nil, s.explain(err)
		}
	}
	return content.Bytes(), nil
}

type missingError struct{ error }

func (e missingError) Unwrap() error { return e.error }

// A piece is part of an object. Its content and err are set once done is closed.
type piece struct {
	name    string
	size    int64
	isLast  bool
	done    chan struct{}
	content []byte
	err     error
}

// A download fetches objects in parallel, ahead of one reader that takes them in order.
type download struct {
	pieces chan *piece
	room   *semaphore.Weighted
}

// Prefetch gives a reader that must be asked for exactly these objects, in this order, until stop is called.
func (r Reader) Prefetch(ctx context.Context, objects ...Object) (ahead Reader, stop func()) {
	ctx, stop = context.WithCancel(ctx)
	r.download = &download{make(chan *piece, parallelRequests-2), semaphore.NewWeighted(aheadSize)}
	go r.download.fetch(ctx, r.Store, objects)
	return r, stop
}

func (d *download) fetch(ctx context.Context, s *Store, objects []Object) {
	defer close(d.pieces)
	for _, object := range objects {
		for offset := int64(0); offset == 0 || offset < object.Size; offset += pieceSize {
			p := &piece{name: object.Name, size: min(object.Size-offset, pieceSize), done: make(chan struct{})}
			p.isLast = offset+p.size == object.Size
			if d.room.Acquire(ctx, p.size) != nil {
				return
			}
			go func() {
				defer close(p.done)
				p.content, p.err = s.get(ctx, p.name, offset, pieceSize, p.size)
			}()
			select {
			case d.pieces <- p:
			case <-ctx.Done():
				return
			}
		}
	}
}

// An objectReader reads the next object of a download.
type objectReader struct {
	*download
	name    string
	current piece
}

func (r *objectReader) Read(p []byte) (int, error) {
	for len(r.current.content) == 0 {
		r.room.Release(r.current.size)
		r.current.size = 0
		switch {
		case r.current.err != nil:
			return 0, r.current.err
		case r.current.isLast:
			return 0, io.EOF
		}
		next, open := <-r.pieces
		if !open {
			return 0, context.Canceled
		}
		if <-next.done; next.name != r.name {
			return 0, errors.New(r.name + " is read out of its turn")
		}
		r.current = *next
	}
	n := copy(p, r.current.content)
	r.current.content = r.current.content[n:]
	return n, nil
}
