package remote

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// FetchImage brings the cluster's image to the member, in the way of etcd.pull, unless it is there.
// It fails if that is not an etcd of the cluster's series or, where no tag vouches for the patch, of its release.
func (s *Session) FetchImage(ctx context.Context, c *spec.Cluster) error {
	if c.Etcd.Pull.Archive != "" {
		if ready, err := s.HasArchive(ctx, c.Etcd.Image); err != nil || ready {
			return err
		}
		if err := s.uploadArchive(ctx, c); err != nil {
			return errors.Join(err, s.do(ctx, "discard_archive"))
		}
		return nil
	}
	login, err := c.RegistryLogin()
	if err != nil {
		return err
	}
	image, want := c.Etcd.Image, c.Etcd.Version
	if err := s.do(ctx, "pull", image, c.Etcd.Pull.Proxy, login); err != nil {
		return fmt.Errorf("cannot pull %s: %w", image, err)
	}
	version, err := s.versionIn(ctx, image)
	if err == nil && (version.Minor != want.Minor || version != want && !c.Etcd.ImageFollowsVersion()) {
		return fmt.Errorf("%s holds etcd %s, but etcd.version is %s", image, version, want)
	}
	return err
}

// HasArchive reports whether the member has that image, and the archive to load it from again.
func (s *Session) HasArchive(ctx context.Context, image string) (bool, error) {
	output, err := s.call(ctx, "has_archive", image)
	return output != "", err
}

// uploadArchive names the loaded image only once it has shown the exact version. An
// archive from before an upgrade would otherwise pass for the new release.
func (s *Session) uploadArchive(ctx context.Context, c *spec.Cluster) error {
	path := c.Input(c.Etcd.Pull.Archive)
	if err := s.sendFile(ctx, "receive_archive", path); err != nil {
		return err
	}
	loaded, err := s.call(ctx, "load_archive", c.Etcd.Image)
	if err != nil {
		return problem.New("cannot load "+path+": "+err.Error(), c.ArchiveHint())
	}
	version, err := s.versionIn(ctx, loaded)
	if err != nil {
		return problem.New(path+": "+err.Error(), "check that the archive is for the members' CPU architecture")
	}
	if version != c.Etcd.Version {
		return problem.New(fmt.Sprintf("%s holds etcd %s, but etcd.version is %s", path, version, c.Etcd.Version),
			c.ArchiveHint())
	}
	return s.do(ctx, "keep_archive", loaded, c.Etcd.Image)
}

var versionLine = regexp.MustCompile(`etcd Version: (\d+\.\d+\.\d+)`)

func (s *Session) versionIn(ctx context.Context, image string) (etcdconfig.Version, error) {
	output, err := s.call(ctx, "version", image)
	if err != nil {
		return etcdconfig.Version{}, fmt.Errorf("%s does not run etcd: %w", image, err)
	}
	if match := versionLine.FindStringSubmatch(output); match != nil {
		if version, ok := etcdconfig.ParseVersion(match[1]); ok {
			return version, nil
		}
	}
	return etcdconfig.Version{}, fmt.Errorf("%s does not tell its version of etcd", image)
}
