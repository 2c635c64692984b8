package pxe

import (
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/etcdgen/etcdgen/internal/output/pxe/dhcp"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/project"
	"github.com/etcdgen/etcdgen/internal/render"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// A site is one state of the cluster's files, rendered. It never changes.
type site struct {
	cluster  *spec.Cluster
	warnings problem.List
	store    secrets.Store
	// secrets is their hash. It is empty while machines are discovered for a cluster that has none yet.
	secrets string
	byMAC   map[string]render.NetBoot
	// discovery is nil without --discover.
	discovery *render.Discovery
}

// current is the files as they are now, or else as they were when last good. Reading them
// anew for each request notices every edit, also of a file that a Butane file pulls in,
// which no list of files to watch would.
func (s *Server) current() *site {
	arrived := s.begun.Load()
	s.mu.Lock()
	defer s.mu.Unlock()
	good := s.good.Load()
	// A read that began since this request arrived will do for it too.
	if !s.begun.CompareAndSwap(arrived, arrived+1) {
		return good
	}
	next, err := s.load()
	if err == nil && s.downloads != nil {
		err = s.downloads.request(next.cluster)
	}
	if err != nil {
		if failure := problem.OneLine(err); failure != s.failure {
			s.failure = failure
			s.log.Printf("keeping the last good configuration: %s", failure)
		}
		return good
	}
	if next != good || s.failure != "" {
		s.log.Printf("reloaded %s", next.cluster.File)
		s.warn(next.warnings)
		if s.config.Assets != "" {
			s.warn(missingAssets(s.config.Assets, next.cluster))
		}
		if s.config.DHCP != "" && next.cluster.PXE.URL != good.cluster.PXE.URL {
			s.log.Print("warning: pxe.url has changed; start serve again, so that it listens there")
		}
	}
	s.good.Store(next)
	s.failure = ""
	return next
}

// recent is the cluster of [Server.current], unless reading it takes longer than firmware waits.
func (s *Server) recent() *spec.Cluster {
	select {
	case <-s.reads.DoChan("", func() (any, error) { return s.current(), nil }):
	case <-time.After(500 * time.Millisecond):
	}
	return s.good.Load().cluster
}

// load returns the last good site itself if nothing has changed.
func (s *Server) load() (*site, error) {
	store, err := s.config.Read()
	if err != nil {
		return nil, err
	}
	if store.Cluster.PXE == nil {
		return nil, store.Cluster.Problem("pxe", "is required for a boot server",
			`add a line such as pxe: {url: "http://10.20.0.2:8080", version: 44.20260802.3.1}`)
	}
	next := &site{store: store, byMAC: map[string]render.NetBoot{}}
	p, err := project.OpenForConfigs(store, s.config.Now())
	good := s.good.Load()
	switch {
	// Members that have been served must not be caught by discovery when their lock file goes missing.
	case s.config.Discover && errors.Is(err, secrets.ErrNone) && (good == nil || good.secrets == ""):
		next.cluster, next.warnings = store.Cluster, withoutSecrets(store.Cluster)
	case errors.Is(err, secrets.ErrNone):
		return nil, problem.InFile(store.LockPath(), "there is neither this lock file nor a secrets file", lockHint(store.Cluster))
	case err != nil:
		return nil, err
	default:
		if err := p.CheckNotRevoked(s.config.Now(), p.EmbeddedHolders()...); err != nil {
			return nil, err
		}
		next.cluster, next.warnings, next.secrets = p.Cluster, p.Warnings, p.Secrets.Hash()
	}
	if c := next.cluster; s.config.DHCP == dhcp.Full && c.Network.Static == nil {
		next.warnings = append(slices.Clip(next.warnings), c.Problem("network",
			"has no static, so serve names no router or DNS server, and a member that boots while serve is stopped gets no address",
			"add network.static, with the gateway and the nameservers"))
	}
	// A warning can come from the lock file alone, as when a pull shows the secrets to be out of date.
	if good != nil && good.secrets == next.secrets && reflect.DeepEqual(good.cluster, next.cluster) &&
		slices.Equal(good.warnings, next.warnings) {
		return good, nil
	}
	if s.config.Discover {
		if next.discovery, err = render.NewDiscovery(next.cluster); err != nil || p == nil {
			return next, err
		}
	}
	boots, err := p.Renderer.NetBoots()
	for _, boot := range boots {
		next.byMAC[boot.Member.MAC] = boot
	}
	return next, err
}

// withoutSecrets are the warnings of a cluster that has not been rendered here.
func withoutSecrets(c *spec.Cluster) problem.List {
	warnings := slices.Clone(c.Warnings)
	if slices.ContainsFunc(c.Members, func(m spec.Member) bool { return m.MAC != "" }) {
		warnings.Add(c.Problem("members", "they wait until there is a lock file or a secrets file", lockHint(c)))
	}
	return warnings
}

// lockHint puts the copy first, since a render on a boot server that only lacks the lock file would make a second CA.
func lockHint(c *spec.Cluster) string {
	return "copy the lock file from where the cluster was rendered; for a new cluster, run " +
		problem.Command([]string{"etcdgen", "render", c.File})
}

func (s *Server) warn(warnings problem.List) {
	for _, w := range warnings {
		s.log.Printf("warning: %s", problem.OneLine(w))
	}
}
