package download

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/ulikunitz/xz"

	"github.com/etcdgen/etcdgen/internal/atomicfile"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// CacheDir is where downloads are kept unless the user names a directory.
func CacheDir() (string, error) {
	if dir := os.Getenv("ETCDGEN_CACHE"); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", problem.New("there is no cache directory: "+err.Error(), "set ETCDGEN_CACHE to a directory")
	}
	return filepath.Join(dir, "etcdgen"), nil
}

// stableFor is how long a cached image counts as the current one. Both systems have a release every few weeks.
const stableFor = 7 * 24 * time.Hour

// StableForQEMU is [Client.Stable], and has fetch bring that release's image into cache. It needs no network while cache
// has the image of a recent answer, and takes an older one if the site is out of reach or fetch fails.
func (c Client) StableForQEMU(ctx context.Context, arch, cache string, fetch func(Release) error) (Release, error) {
	record := filepath.Join(cache, fmt.Sprintf("image-%s-stable-%s", c.OS, arch))
	version, _ := os.ReadFile(record) // no version has an image
	known := Release{string(version), arch}
	cached := c.HasQEMUImage(known, cache)
	if info, err := os.Stat(record); err == nil && cached && time.Since(info.ModTime()) < stableFor {
		return known, nil
	}
	release, err := c.Stable(ctx, arch)
	if err == nil {
		err = fetch(release)
	}
	switch {
	case err != nil && cached && ctx.Err() == nil:
		c.Logf("using the cached release %s: %s", known.Version, problem.OneLine(err))
		return known, nil
	case err != nil:
		return release, err
	}
	if err := atomicfile.Replace(record, []byte(release.Version), 0o644); err != nil {
		return release, cannotWrite(record, err)
	}
	return release, nil
}

// HasQEMUImage reports whether [Client.QEMUImage] would download nothing.
func (c Client) HasQEMUImage(release Release, cache string) bool {
	path, err := c.qemuPath(release, cache)
	if err == nil {
		_, err = os.Stat(strings.TrimSuffix(path, ".xz"))
	}
	return err == nil
}

// qemuPath is where the image is downloaded to.
func (c Client) qemuPath(release Release, cache string) (string, error) {
	name := fmt.Sprintf("fedora-coreos-%s-qemu.%s.qcow2.xz", release.Version, release.fedoraArch())
	if c.OS == spec.Flatcar {
		name = "flatcar_production_qemu_image.img"
		if release.Arch == "arm64" {
			name = "flatcar_production_qemu_uefi_image.img"
		}
	}
	_, err := c.url(release, name)
	return filepath.Join(cache, fmt.Sprintf("image-%s-%s-%s", c.OS, release.Version, release.Arch), name), err
}

// QEMUImage returns the path of the release's qcow2 image in a directory below cache.
// An image is downloaded and verified once. Guests must write to an overlay, and not to it.
func (c Client) QEMUImage(ctx context.Context, release Release, cache string) (string, error) {
	path, err := c.qemuPath(release, cache)
	if err != nil {
		return "", err
	}
	image, isPacked := strings.CutSuffix(path, ".xz")
	if _, err := os.Stat(image); err == nil {
		return image, nil
	}
	err = c.Fetch(ctx, release, path)
	if err == nil && isPacked {
		err = c.unpack(ctx, path, image)
	}
	if err != nil {
		return "", err
	}
	return image, nil
}

// unpack replaces the archive with its content.
func (c Client) unpack(ctx context.Context, archive, image string) error {
	unlock, err := lock(ctx, filepath.Dir(image))
	if err != nil {
		return err
	}
	defer unlock()
	if _, err := os.Stat(image); err == nil {
		return nil // by the run that held the lock
	}
	c.Logf("%s: unpacking", filepath.Base(archive))
	packed, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer packed.Close()
	defer context.AfterFunc(ctx, func() { _ = packed.Close() })()
	partial := hidden(image, ".partial")
	file, err := os.Create(partial)
	if err != nil {
		return cannotWrite(partial, err)
	}
	defer func() { _ = os.Remove(partial) }()
	content, err := xz.NewReader(bufio.NewReader(packed))
	if err == nil {
		_, err = io.Copy(file, content)
	}
	if err = errors.Join(err, file.Sync(), file.Close()); ctx.Err() != nil {
		return ctx.Err()
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Path == partial {
		return cannotWrite(image, failed)
	} else if err != nil {
		return problem.InFile(archive, "cannot be unpacked: "+problem.Cause(err), "use another release")
	}
	if err := os.Rename(partial, image); err != nil {
		return cannotWrite(image, err)
	}
	_ = packed.Close() // Windows deletes no file that is open
	return errors.Join(os.Remove(archive), os.Remove(archive+SignatureSuffix))
}
