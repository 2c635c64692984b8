package apply

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/access/remote"
	"github.com/etcdgen/etcdgen/internal/envfile"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/render"
	"github.com/etcdgen/etcdgen/internal/render/butane"
)

const caPath = render.TLSDir + "/ca.crt"

var networkPaths = []string{render.NetworkManagerFile, render.NetworkdFile}

// A Change is all that one member needs.
type Change struct {
	Write  []butane.File
	Remove []string
	// Pending are the paths that an unfinished run has changed.
	Pending []string
	// PeerURL is set if the cluster must be told a new one.
	PeerURL string
	// Restart includes the restart that Network brings.
	Restart, Network bool
}

func (c Change) isEmpty() bool {
	return len(c.Write)+len(c.Remove)+len(c.Pending) == 0 && !c.Restart
}

func (c Change) touches(test func(path string) bool) bool {
	return slices.ContainsFunc(c.Write, func(f butane.File) bool { return test(f.Path) }) ||
		slices.ContainsFunc(c.Remove, test) || slices.ContainsFunc(c.Pending, test)
}

func is(paths ...string) func(string) bool {
	return func(path string) bool { return slices.Contains(paths, path) }
}

func isTLS(p string) bool { return path.Dir(p) == render.TLSDir }

func isLeaf(path string) bool { return isTLS(path) && path != caPath }

// readAtStart reports whether a running etcd, or its container, is blind to a change of that file.
func readAtStart(p string) bool {
	return is(render.EtcdEnv, caPath, hostsPath)(p) || strings.HasPrefix(path.Base(p), "etcd-member")
}

// change compares the member with the render. It needs no memory of earlier
// runs: what one left undone is in the member's own state.
func (s *Subject) change(seen health.Member) Change {
	c := Change{Pending: s.State.Pending}
	for _, file := range s.Want {
		if s.Have[file.Path] != remote.DigestOf(file) {
			c.Write = append(c.Write, file)
		}
	}
	if file, added, removed := s.keysChange(); added+removed > 0 {
		c.Write = append(c.Write, file)
	}
	for _, path := range s.Unwanted {
		if _, present := s.Have[path]; present {
			c.Remove = append(c.Remove, path)
		}
	}
	c.Network = c.touches(is(networkPaths...))
	if s.State.Hold != "" {
		return c
	}

	if s.State.HasData && seen.ID != 0 && seen.PeerURL != s.Cluster.PeerURL(s.Member) {
		c.PeerURL = s.Cluster.PeerURL(s.Member)
	}
	// Until it has data, a member holds the list and its certificate in a stand-in.
	waiting := !s.State.HasData && c.touches(func(path string) bool { return path == render.ClusterEnv || isTLS(path) })
	relinks := s.Hosts != "" && s.State.HostsLinked
	c.Restart = c.touches(readAtStart) || waiting || relinks || c.Network || c.PeerURL != "" || s.listensElsewhere(c)
	return c
}

// listensElsewhere reports whether the running etcd is known to be bound to
// other addresses than the new files give. An address that is found at boot
// shows only once they are in place.
func (s *Subject) listensElsewhere(c Change) bool {
	if len(c.Pending) > 0 && !maps.Equal(s.State.Listen, s.State.NextListen) {
		return true
	}
	if !c.touches(is(render.MetadataEnv)) {
		return false
	}
	want, address := envfile.Parse(s.wanted(render.MetadataEnv).Content), s.State.Address()
	return !address.IsValid() || s.IP.IsValid() && s.IP != address ||
		s.Cluster.Network.CIDR.IsValid() && !s.Cluster.Network.CIDR.Contains(address) ||
		slices.ContainsFunc([]string{"CLIENT_PORT", "PEER_PORT", "METRICS_PORT", "LOOPBACK"}, func(name string) bool { return want[name] != s.State.Metadata[name] })
}

// leaves are the certificates and keys of a change, which take effect with no restart.
func (c Change) leaves() []butane.File {
	return slices.DeleteFunc(slices.Clone(c.Write), func(f butane.File) bool { return !isLeaf(f.Path) })
}

// moves reports whether a member with data is to get another peer URL.
func (s *Subject) moves() bool {
	return s.State.HasData && s.State.EarlierPeerURL() != s.Cluster.PeerURL(s.Member)
}
