package s3store

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
)

// partSize is the memory that an upload takes. S3's 10,000 parts then hold 156 GiB.
const partSize = 16 << 20

// put takes -1 for a size that is not known. If content fails, no object appears.
// It cuts the parts itself, since the library sends none to Google's store, and repeats none for long.
func (s *Store) put(ctx context.Context, name string, content io.Reader, size int64) (int64, error) {
	if size < 0 || size >= partSize {
		// What was sent cannot be had again, so giving up costs the whole snapshot.
		s, size = s.Patient(), partSize-1
	}
	part, err := readPart(content, make([]byte, size+1))
	switch {
	case err != nil:
		return 0, err
	case len(part) == partSize:
		return s.putParts(ctx, s.prefix+name, part, content)
	}
	return int64(len(part)), s.explain(s.retry(ctx, func() error {
		_, err := s.client.PutObject(ctx, s.bucket, s.prefix+name, bytes.NewReader(part), int64(len(part)), md5Of(part), "",
			minio.PutObjectOptions{DisableContentSha256: true})
		return err
	}))
}

// readPart fills the buffer, unless the content ends. io.ReadFull would take a source's unexpected EOF for its end.
func readPart(content io.Reader, buffer []byte) (part []byte, err error) {
	var filled, n int
	for filled < len(buffer) && err == nil {
		n, err = content.Read(buffer[filled:])
		filled += n
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return buffer[:filled], err
}

// md5Of stands in for a signature of the content: every store checks MD5, and some know no signature in chunks.
func md5Of(content []byte) string {
	sum := md5.Sum(content) //nolint:gosec // S3 defines this checksum
	return base64.StdEncoding.EncodeToString(sum[:])
}

// putParts gives all parts but the last one size, as R2 demands.
func (s *Store) putParts(ctx context.Context, key string, part []byte, rest io.Reader) (size int64, err error) {
	var upload string
	err = s.retry(ctx, func() (err error) {
		upload, err = s.client.NewMultipartUpload(ctx, s.bucket, key, minio.PutObjectOptions{})
		return err
	})
	if err != nil {
		return 0, s.explain(err)
	}
	defer func() {
		if err != nil {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
			defer cancel()
			_ = s.client.AbortMultipartUpload(ctx, s.bucket, key, upload) // retention tries again
		}
	}()
	var parts []minio.CompletePart
	for len(part) > 0 {
		var sent minio.ObjectPart
		err = s.retry(ctx, func() (err error) {
			sent, err = s.client.PutObjectPart(ctx, s.bucket, key, upload, len(parts)+1, bytes.NewReader(part), int64(len(part)),
				minio.PutObjectPartOptions{Md5Base64: md5Of(part), DisableContentSha256: true})
			return err
		})
		if err != nil {
			return 0, s.explain(err)
		}
		parts, size = append(parts, minio.CompletePart{PartNumber: len(parts) + 1, ETag: sent.ETag}), size+int64(len(part))
		if part, err = readPart(rest, part[:partSize]); err != nil {
			return 0, err
		}
	}
	return size, s.explain(s.retry(ctx, func() error { return s.complete(ctx, key, upload, parts, size) }))
}

// complete may be repeated. The store forgets an upload that an attempt has completed, even if its reply was lost.
func (s *Store) complete(ctx context.Context, key, upload string, parts []minio.CompletePart, size int64) error {
	_, err := s.client.CompleteMultipartUpload(ctx, s.bucket, key, upload, parts, minio.PutObjectOptions{})
	if minio.ToErrorResponse(err).Code != minio.NoSuchUpload {
		return err
	}
	if object, statErr := s.client.StatObject(ctx, s.bucket, key, minio.StatObjectOptions{}); statErr == nil && object.Size == size {
		return nil
	}
	return err
}

// abortUploads frees the parts of snapshots whose uploader died, which Amazon S3 would keep for ever.
func (s *Store) abortUploads(ctx context.Context, historyDir string, before time.Time) error {
	for upload := range s.client.ListIncompleteUploads(ctx, s.bucket, s.prefix+historyDir, true) {
		name := strings.TrimPrefix(upload.Key, s.prefix)
		dir, _, _ := strings.Cut(name, snapshotsDir+"0")
		id, _ := parseSeriesID(dir)
		// A store that lists no uploads, or credentials that may not, leave them to a lifecycle rule.
		if _, ours := id.parseSnapshot(Object{Name: name}); upload.Err == nil && ours && upload.Initiated.Before(before) {
			if err := s.client.AbortMultipartUpload(ctx, s.bucket, upload.Key, upload.UploadID); err != nil {
				return s.explain(err)
			}
		}
	}
	return nil
}
