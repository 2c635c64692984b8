// Package download fetches the files of a Fedora CoreOS or Flatcar release, and verifies their signatures.
//
// A file gets its name only when it is complete and verified. Until then it is hidden, and a
// later call resumes it. The signing keys never come from the host that serves the files.
package download

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/etcdgen/etcdgen/internal/atomicfile"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// A Client downloads one system's releases.
type Client struct {
	OS spec.OS
	// Mirror takes the place of the scheme and host of the system's download site. It may be empty.
	Mirror string
	// KeyFile has the keys to trust. If it is empty, they come from the project's web site.
	KeyFile string
	// Logf reports progress.
	Logf func(format string, args ...any)

	// published replaces the project's keys in tests.
	published *publishedKeys
}

// SignatureSuffix ends the name of a file's detached signature, which is kept beside it.
const SignatureSuffix = ".sig"

// Fetch makes sure that each path holds the release's file of that name. What is there
// already is verified again, and needs no network if it is good.
func (c Client) Fetch(ctx context.Context, release Release, paths ...string) error {
	var keys *keyring
	for _, path := range paths {
		if c.isVerified(path) {
			c.Logf("%s: the signature is good", filepath.Base(path))
			continue
		}
		url, err := c.url(release, filepath.Base(path))
		if err == nil && keys == nil {
			keys, err = c.currentKeys(ctx)
		}
		if err == nil {
			err = c.fetch(ctx, url, path, keys)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c Client) isVerified(path string) bool {
	keys, err := c.storedKeys(filepath.Dir(path))
	if err != nil {
		return false
	}
	signature, err := os.ReadFile(path + SignatureSuffix)
	if err != nil {
		return false
	}
	// A boot server must still start after the key that signed its release has expired.
	err = keys.verifyFile(path, signature)
	return err == nil || errors.Is(err, errExpired)
}

func (c Client) fetch(ctx context.Context, url, path string, keys *keyring) error {
	// A file that was put there by hand may have come with its signature, and the site may know it by another name.
	signature, err := os.ReadFile(path + SignatureSuffix)
	if err != nil || keys.verifyFile(path, signature) != nil {
		if signature, err = getSmall(ctx, url+SignatureSuffix); err != nil {
			return err
		}
	}
	if err := keys.checkSigner(signature); err != nil {
		return badSignature(url, keys, err)
	}
	dir := filepath.Dir(path)
	unlock, err := lock(ctx, dir)
	if err != nil {
		return err
	}
	defer unlock()

	// It may have been put there by hand, or by a run that held the lock.
	partial, err := hidden(path, ".partial"), keys.verifyFile(path, signature)
	if errors.Is(err, errMismatch) {
		aside := hidden(path, ".rejected")
		c.Logf("%s does not match its signature, and was moved to %s", path, aside)
		if err := os.Rename(path, aside); err != nil {
			return cannotWrite(path, err)
		}
		err = fs.ErrNotExist
	}
	isNew := errors.Is(err, fs.ErrNotExist)
	if isNew {
		err = c.fetchVerified(ctx, url, partial, signature, keys)
	} else if err != nil {
		err = badSignature(path, keys, err)
	}
	if err != nil {
		return err
	}
	if err := c.storeKeys(dir, keys); err != nil {
		return cannotWrite(dir, err)
	}
	if err := atomicfile.Write(path+SignatureSuffix, signature, 0o644); err != nil {
		return cannotWrite(path+SignatureSuffix, err)
	}
	if isNew {
		if err := os.Rename(partial, path); err != nil {
			return cannotWrite(path, err)
		}
	}
	c.Logf("%s: the signature is good", filepath.Base(path))
	return nil
}

// fetchVerified leaves the content of url at partial.
func (c Client) fetchVerified(ctx context.Context, url, partial string, signature []byte, keys *keyring) error {
	_, err := os.Stat(partial)
	resumed := err == nil
	if err := c.getLarge(ctx, url, partial); err != nil {
		return err
	}
	if err = keys.verifyFile(partial, signature); err == nil {
		return nil
	}
	if err := os.Remove(partial); err != nil {
		return cannotWrite(partial, err)
	}
	// The earlier part may be what was wrong, as after a power cut.
	if resumed && errors.Is(err, errMismatch) {
		return c.fetchVerified(ctx, url, partial, signature, keys)
	}
	return badSignature(url, keys, err)
}

func hidden(path, suffix string) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+suffix)
}

// lock makes dir, and waits until no other process downloads into it.
func lock(ctx context.Context, dir string) (unlock func(), err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, cannotWrite(dir, err)
	}
	mutex := flock.New(filepath.Join(dir, ".download.lock"))
	if _, err := mutex.TryLockContext(ctx, 200*time.Millisecond); err != nil {
		return nil, cannotWrite(dir, err)
	}
	return func() { _ = mutex.Unlock() }, nil
}

func cannotWrite(path string, err error) error {
	if errors.Is(err, context.Canceled) {
		return err
	}
	return problem.InFile(path, "cannot be written: "+problem.Cause(err),
		"make room there, or choose a directory that you can write to and that has room for the release")
}

func badSignature(what string, keys *keyring, err error) error {
	hint := "try again, or use another mirror"
	switch {
	case errors.Is(err, errUnknownKey):
		hint = "check the mirror, and that the keys are the current ones of this operating system"
	case errors.Is(err, errExpired), errors.Is(err, errRevoked):
		hint = "check this machine's clock, and use a newer release"
	}
	return problem.New(fmt.Sprintf("%s has no good signature by a key from %s: %s", redacted(what), keys.source, err), hint)
}
