package pxe

import (
	"reflect"
	"slices"

	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/project"
	"github.com/etcdgen/etcdgen/internal/render"
	"github.com/etcdgen/etcdgen/internal/secrets"
)

// A site is one state of the cluster's files, rendered. It never changes.
type site struct {
	*project.Project
	store secrets.Store
	byMAC map[string]render.NetBoot
}

// current is the files as they are now, or else as they were when last good. Reading them
// anew for each request notices every edit, also of a file that a Butane file pulls in,
// which no list of files to watch would.
func (s *Server) current() *site {
	arrived := s.begun.Load()
	s.mu.Lock()
	defer s.mu.Unlock()
	// A read that began since this request arrived will do for it too.
	if !s.begun.CompareAndSwap(arrived, arrived+1) {
		return s.good
	}
	next, err := s.load()
	if err != nil {
		if failure := problem.OneLine(err); failure != s.failure {
			s.failure = failure
			s.log.Printf("keeping the last good configuration: %s", failure)
		}
		return s.good
	}
	if next != s.good || s.failure != "" {
		s.log.Printf("reloaded %s", next.Cluster.File)
		s.warn(next.Warnings)
	}
	s.good, s.failure = next, ""
	return next
}

// load returns s.good itself if nothing has changed.
func (s *Server) load() (*site, error) {
	store, err := s.config.Read()
	if err != nil {
		return nil, err
	}
	if store.Cluster.PXE == nil {
		return nil, store.Cluster.Problem("pxe", "is required for a boot server",
			`add a line such as pxe: {url: "http://10.20.0.2:8080", version: 44.20260802.3.1}`)
	}
	p, err := project.Open(store, s.config.Now())
	if err != nil {
		return nil, err
	}
	if err := p.CheckNotRevoked(s.config.Now(), p.EmbeddedHolders()...); err != nil {
		return nil, err
	}
	// A warning can come from the lock file alone, as when a pull shows the secrets to be out of date.
	if s.good != nil && s.good.Secrets.Equal(p.Secrets) && reflect.DeepEqual(s.good.Cluster, p.Cluster) &&
		slices.Equal(s.good.Warnings, p.Warnings) {
		return s.good, nil
	}
	boots, err := p.Renderer.NetBoots()
	next := &site{Project: p, store: store, byMAC: map[string]render.NetBoot{}}
	for _, boot := range boots {
		next.byMAC[boot.Member.MAC] = boot
	}
	return next, err
}

func (s *Server) warn(warnings problem.List) {
	for _, w := range warnings {
		s.log.Printf("warning: %s", problem.OneLine(w))
	}
}
