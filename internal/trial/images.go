package trial

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/etcdgen/etcdgen/internal/download"
	"github.com/etcdgen/etcdgen/internal/leakguard"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/trial/qemu"
)

// The least disk space: for a system's image while it is unpacked, and for what a guest writes until it serves.
const imageSpace, guestSpace = 4 << 30, 1 << 30

// checkRoom runs before anything is downloaded.
func (t *Trial) checkRoom(guests uint64) error {
	free, err := qemu.FreeMemory()
	if err != nil {
		return fmt.Errorf("cannot tell how much memory is free: %w", err)
	}
	if each := t.settings.Memory; each > free/guests {
		return problem.New(fmt.Sprintf("each of %d guests needs %s of memory, and %s is free in all",
			guests, humanize.IBytes(each), humanize.IBytes(free)),
			"close other programs, or give each guest less with --memory, down to "+humanize.IBytes(MinMemory))
	}
	return checkSpace(t.Dir, guests*guestSpace, "the guests' disks", "name a directory on another disk with --dir")
}

func checkSpace(dir string, need uint64, what, otherwise string) error {
	existing, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	for _, err := os.Stat(existing); err != nil && existing != filepath.Dir(existing); _, err = os.Stat(existing) {
		existing = filepath.Dir(existing)
	}
	free, err := qemu.FreeSpace(existing)
	if err != nil || free >= need {
		return err
	}
	return problem.InFile(dir, fmt.Sprintf("needs %s for %s, and has %s", humanize.IBytes(need), what, humanize.IBytes(free)),
		"make room, or "+otherwise)
}

// fetchSystem returns the absolute path of the qcow2 image for the cluster.
func (t *Trial) fetchSystem(ctx context.Context, c *spec.Cluster, o Options, cache string) (image string, err error) {
	if o.Image != "" {
		if image, err = leakguard.CleanPath(o.Image); err != nil {
			return "", err
		}
		return filepath.Abs(image)
	}
	client := download.Client{OS: c.OS, Mirror: o.Mirror, KeyFile: o.SigningKey, Logf: t.logf}
	fetch := func(release download.Release) error {
		if client.HasQEMUImage(release, cache) {
			return nil
		}
		if err := checkSpace(cache, imageSpace, "the system's image", "set ETCDGEN_CACHE to a directory on another disk"); err != nil {
			return err
		}
		_, err := client.QEMUImage(ctx, release, cache)
		return err
	}
	release := download.Release{Arch: t.settings.Arch}
	if c.PXE != nil {
		release.Version = c.PXE.Version
		err = fetch(release)
	} else {
		release, err = client.StableForQEMU(ctx, release.Arch, cache, fetch)
	}
	if err != nil {
		return "", orLocal(err, "--image")
	}
	return client.QEMUImage(ctx, release, cache)
}

// orLocal adds the way around a download to its error.
func orLocal(err error, flag string) error {
	if p, ok := errors.AsType[problem.Problem](err); ok {
		p.Hint += "; or name a local file with " + flag
		return p
	}
	return err
}

func (t *Trial) containers() download.Containers {
	return download.Containers{Dir: t.settings.Containers, Arch: t.settings.Arch, Logf: t.logf}
}

// fetchEtcd gets the images of one file, or of a change, from an archive, or else from their registry.
func (t *Trial) fetchEtcd(ctx context.Context, clusters []*spec.Cluster, archives []string) error {
	first, last := clusters[0], clusters[len(clusters)-1]
	next, err := asApplied(first, last)
	if err != nil {
		return err
	}
	clusters = []*spec.Cluster{first, next}
	// A new machine boots with the default release all the same.
	if last.Etcd.Pull.Archive == "" {
		clusters = append(clusters, last)
	}
	for _, archive := range archives {
		if err := t.importEtcd(ctx, clusters, archive); err != nil {
			return err
		}
	}
	given := maps.Clone(t.settings.Images)
	// The later release must not take the name under which the first file boots. checkArchive fails such a change.
	keepsName := first.Etcd.Image == next.Etcd.Image && first.Etcd.Version != next.Etcd.Version
	for _, c := range clusters {
		switch name := imageInTrial(c); {
		case c == next && uploadsArchive(first, next) && !keepsName:
			err = t.importUpload(ctx, c, given[name] != "")
		case t.settings.Images[name] != "":
		case c.Etcd.Pull.Archive != "":
			err = t.importEtcd(ctx, []*spec.Cluster{c}, c.Input(c.Etcd.Pull.Archive))
		default:
			t.settings.Images[name], err = t.containers().Pull(ctx, c.Etcd.Image)
			err = orLocal(err, "--etcd-archive")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// importUpload takes in the archive that apply would upload. Production's processor need not be
// this machine's, if the guests have a substitute for the image.
func (t *Trial) importUpload(ctx context.Context, c *spec.Cluster, hasSubstitute bool) error {
	err := t.importEtcd(ctx, []*spec.Cluster{c}, c.Input(c.Etcd.Pull.Archive))
	_, foreign := errors.AsType[download.ProcessorError](err)
	switch {
	case err != nil && !foreign:
	case c.PXE != nil && foreign == (c.PXE.Arch == t.settings.Arch):
		return c.Problem("etcd.pull.archive", "is for another processor than pxe.arch, which is "+c.PXE.Arch,
			"name the members' archive here, and give any other for this machine with --etcd-archive")
	case hasSubstitute:
		return nil
	}
	return err
}

// asApplied is the later file as apply reads it: without etcd.version, it keeps the release that runs.
func asApplied(before, after *spec.Cluster) (*spec.Cluster, error) {
	if after.Etcd.VersionNamed || !before.Etcd.VersionNamed {
		return after, nil
	}
	return after.AtVersion(before.Etcd.Version)
}

// uploadsArchive reports whether some member lacks the later file's archive, even if it has the image.
func uploadsArchive(before, after *spec.Cluster) bool {
	isNew := func(m spec.Member) bool {
		_, err := before.Member(m.Name)
		return err != nil
	}
	return after.Etcd.Pull.Archive != "" &&
		(before.Etcd.Pull.Archive == "" || before.Etcd.Image != after.Etcd.Image || slices.ContainsFunc(after.Members, isNew))
}

// importEtcd works out which image an archive holds: the one of its name, or else of the version in its tag, or else
// the only one. A wrong guess would rehearse an upgrade to the release that runs already.
func (t *Trial) importEtcd(ctx context.Context, clusters []*spec.Cluster, archive string) error {
	digest, names, err := t.containers().Import(ctx, archive)
	// A caller may accept another processor, but not another release.
	if _, foreign := errors.AsType[download.ProcessorError](err); err != nil && !foreign {
		return err
	}
	var versions []string
	for _, match := range regexp.MustCompile(`:v?(3\.\d+\.\d+)`).FindAllStringSubmatch(strings.Join(names, " "), -1) {
		versions = append(versions, match[1])
	}
	var wanted []string
	byName, byVersion := map[string]bool{}, map[string]bool{}
	for _, c := range clusters {
		wanted = append(wanted, c.Etcd.Image)
		if slices.Contains(names, c.Etcd.Image) {
			byName[imageInTrial(c)] = true
		} else if len(versions) == 0 || slices.Contains(versions, c.Etcd.Version.String()) {
			byVersion[imageInTrial(c)] = true
		}
	}
	if len(byName) == 0 && len(byVersion) == 1 {
		byName = byVersion
	}
	if len(byName) == 0 {
		return problem.InFile(archive, fmt.Sprintf("has the image %q, and the trial needs %s", names, strings.Join(slices.Compact(wanted), " and ")),
			"save the image under that name, as in "+problem.Command([]string{"podman", "save", "-o", archive, wanted[len(wanted)-1]}))
	}
	if err != nil {
		return err
	}
	for name := range byName {
		t.settings.Images[name] = digest
	}
	return nil
}
