package s3store

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"filippo.io/age"
	"github.com/klauspost/compress/zstd"

	"github.com/etcdgen/etcdgen/internal/problem"
)

// A Hash is etcd's answer to HashKV.
type Hash struct {
	Revision        int64  `json:"revision"`
	CompactRevision int64  `json:"compactRevision"`
	Hash            uint32 `json:"hash"`
}

// A label is the start of each snapshot and of each object of changes, inside the
// encryption. It is a skippable frame, which zstd passes over.
type label struct {
	// Name is the object's own, so that one which was copied over another is noticed.
	Name string `json:"name"`
	// Hash is zero if none was taken.
	Hash Hash `json:"hash,omitzero"`
}

const (
	skippableMagic = 0x184D2A50
	maxLabelSize   = 1 << 16
)

// seal writes the label, and then whatever compressed does.
func seal(to io.Writer, recipients []age.Recipient, l label, compressed func(io.Writer) error) (err error) {
	finish := func() error { return nil }
	if len(recipients) > 0 {
		encrypted, err := age.Encrypt(to, recipients...)
		if err != nil {
			return err
		}
		to, finish = encrypted, encrypted.Close
	}
	text, _ := json.Marshal(l) // its fields all have a JSON form
	if err := binary.Write(to, binary.LittleEndian, [2]uint32{skippableMagic, uint32(len(text))}); err != nil {
		return err
	}
	if _, err := to.Write(text); err != nil {
		return err
	}
	if err := compressed(to); err != nil {
		return err
	}
	return finish()
}

// newCompressor takes little memory and one core, since it shares the machine with etcd.
func newCompressor(to io.Writer) *zstd.Encoder {
	encoder, _ := zstd.NewWriter(to, zstd.WithEncoderLevel(zstd.SpeedFastest), // the options are valid
		zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
	return encoder
}

// A Reader reads a store's objects.
type Reader struct {
	*Store
	// Identities gives the keys. It is called only for an object that is encrypted.
	Identities func() ([]age.Identity, error)
	// Progress gets the bytes of the objects as they arrive.
	Progress io.Writer

	// download is nil unless the objects are fetched ahead.
	download *download
}

// A DamageError is about an object that is missing, or is not what its name says.
type DamageError struct{ problem.Problem }

func (e DamageError) Unwrap() error { return e.Problem }

func (s *Store) damaged(name, cause string) error {
	return DamageError{problem.Problem{
		Msg:  s.urlOf(name) + " " + cause,
		Hint: "put it back if the store keeps versions, or choose a point that does not need it with --at; " + seeList,
	}}
}

const seeList = "`etcdgen backup list` shows what can be restored"

// A watchedReader remembers its own failure, which the layers above it would report as damage.
type watchedReader struct {
	io.Reader
	err error
}

func (r *watchedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		r.err = err
	}
	return n, err
}

// read gives the content of an object to use, which must read it to its end.
func (r Reader) read(ctx context.Context, object Object, use func(io.Reader) error) (Hash, error) {
	var identities []age.Identity
	var err error
	if object.isEncrypted() {
		if identities, err = r.Identities(); err != nil {
			return Hash{}, err
		}
	}
	if r.download == nil {
		var stop func()
		r, stop = r.Prefetch(ctx, object)
		defer stop()
	}
	body := &objectReader{download: r.download, name: object.Name}
	download := &watchedReader{Reader: io.TeeReader(body, r.Progress)}
	l, content, err := unseal(download, identities)
	if err == nil {
		defer content.Close()
		if l.Name != object.Name {
			return Hash{}, r.damaged(object.Name, "has been altered: it was uploaded under another name")
		}
		unpacked := &watchedReader{Reader: content}
		err = use(unpacked)
		if err == nil {
			_, err = io.Copy(io.Discard, download) // its end frees the room for the next object
		}
		if unpacked.err == nil && download.err == nil && !errors.Is(err, errMalformed) {
			return l.Hash, err
		}
	}
	if download.err != nil {
		return Hash{}, download.err
	}
	// A plugin that cannot reach its key says nothing about the object.
	if failure, ok := errors.AsType[problem.Problem](err); ok && content == nil {
		return Hash{}, failure
	}
	if _, ok := errors.AsType[*age.NoIdentityMatchError](err); ok {
		return Hash{}, problem.New(r.urlOf(object.Name)+" is not encrypted to this identity",
			"give the key of a recipient that was in backups.encryptTo, or else in certs.encryptTo, when it was uploaded")
	}
	return Hash{}, r.damaged(object.Name, "is truncated or altered: "+problem.Cause(err))
}

var errMalformed = errors.New("it is not in the format of a backup")

func unseal(from io.Reader, identities []age.Identity) (l label, content io.ReadCloser, err error) {
	if len(identities) > 0 {
		if from, err = age.Decrypt(from, identities...); err != nil {
			// Its text may quote the object, which need not be encrypted at all.
			_, fromPlugin := errors.AsType[problem.Problem](err)
			if _, noMatch := errors.AsType[*age.NoIdentityMatchError](err); !noMatch && !fromPlugin {
				err = errors.New("it has no valid age header")
			}
			return l, nil, err
		}
	}
	var frame struct{ Magic, Size uint32 }
	if err := binary.Read(from, binary.LittleEndian, &frame); err != nil {
		return l, nil, err
	}
	if frame.Magic != skippableMagic || frame.Size > maxLabelSize {
		return l, nil, errMalformed
	}
	text := make([]byte, frame.Size)
	if _, err := io.ReadFull(from, text); err != nil {
		return l, nil, err
	}
	// Written out again, since JSON passes over a misspelt name, and that would drop the hash.
	if json.Unmarshal(text, &l) != nil || !l.isWrittenAs(text) {
		return l, nil, fmt.Errorf("%w: its label cannot be read", errMalformed)
	}
	decoder, err := zstd.NewReader(from, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return l, nil, err
	}
	return l, decoder.IOReadCloser(), nil
}

func (l label) isWrittenAs(text []byte) bool {
	again, _ := json.Marshal(l)
	return string(again) == string(text)
}
