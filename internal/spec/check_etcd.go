package spec

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/etcdgen/etcdgen/internal/etcdconfig"
)

var imageTag = regexp.MustCompile(`:v?(3\.[0-9]+\.[0-9]+)[\w.-]*(@|$)`)

func (r *reader) checkEtcd() {
	e := &r.Etcd
	e.VersionNamed = r.Has("etcd.version")
	if m := imageTag.FindStringSubmatch(e.Image); m != nil && r.IsValid("etcd.version") {
		tagged, err := etcdconfig.ReadVersion(m[1])
		switch {
		case err != nil:
			r.Fail("etcd.image", err.Msg, err.Hint)
		case !e.VersionNamed:
			e.Version, e.VersionNamed = tagged, true
		case tagged != e.Version:
			r.Fail("etcd.image", fmt.Sprintf("its tag says %s, but etcd.version is %s", tagged, e.Version),
				"make the two agree")
		}
	} else if e.Image != "" && !e.VersionNamed {
		r.Fail("etcd.version", "is required, since the image's tag has no version",
			"set it to the etcd version in the image")
	}
	e.Image = cmp.Or(e.Image, e.Version.Image())
}

func (r *reader) warnOfRelease() {
	field := "etcd.version"
	if !r.IsValid(field, "etcd.image") {
		return
	}
	if !r.Has(field) && r.Has("etcd.image") {
		field = "etcd.image"
	}
	for _, fault := range r.Etcd.Version.Faults() {
		r.Warn(field, fault.Msg, fault.Hint)
	}
}

func (r *reader) checkOptions() {
	cluster := etcdconfig.Cluster{
		Version: r.Etcd.Version, Image: r.Etcd.Image, Adopts: r.Etcd.Join != nil,
		TLSDirIsLink: r.LiveBoot() && r.Certs.Delivery == Push,
		ButaneWrites: func(path string) bool {
			return !slices.ContainsFunc(r.Members, func(m Member) bool { return m.Added.Entry(path) == nil })
		},
		ButaneCloses: func(path string) (closed string, certain bool) {
			for _, m := range r.Members {
				if own, isCertain := m.Added.ClosedToEtcd(path); own != "" && !certain {
					closed, certain = own, isCertain
				}
			}
			return closed, certain
		},
	}
	for _, m := range r.Members {
		cluster.Members = append(cluster.Members,
			etcdconfig.Member{Name: m.Name, ClientURL: r.ClientURL(m), PeerURL: r.PeerURL(m)})
	}
	r.Etcd.Options = etcdconfig.Check(r.Etcd.Options, cluster, r)
}
