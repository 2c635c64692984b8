// Package render turns a cluster and its secrets into files.
//
// It is a pure function: it reads no clock, no file and no network, and draws
// no random number, so the same input always gives the same bytes.
package render

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/metadata"
)

// A Renderer renders one cluster. It may be used from several goroutines.
type Renderer struct {
	cluster  *spec.Cluster
	secrets  *secrets.Secrets
	platform metadata.Platform
	bundle   []byte
	builder  butane.Builder
	// shared is the part of a machine that all members have in common.
	shared func() Machine
	// revocations is [Renderer.embeddedRevocations].
	revocations func() ([]butane.File, error)
	// usedPlaceholder is true once a config had no room for more than that.
	usedPlaceholder atomic.Bool
}

// New returns a renderer of c.
func New(c *spec.Cluster, s *secrets.Secrets) *Renderer {
	r := &Renderer{cluster: c, secrets: s, bundle: s.Bundle()}
	r.platform, _ = metadata.Lookup(c.Platform) // spec admits no other name
	r.shared, r.revocations = sync.OnceValue(r.sharedMachine), sync.OnceValues(r.embeddedRevocations)
	return r
}

// Configs are one member's boot configs.
type Configs struct {
	Member spec.Member
	Butane []byte
	// Ignition is the user-data. It is packed if the platform has no room for it otherwise.
	Ignition []byte
}

// Member renders the configs of m.
func (r *Renderer) Member(m spec.Member) (Configs, error) {
	parts, err := r.memberParts(m)
	return Configs{Member: m, Butane: parts.butane.Bytes(), Ignition: parts.ignition.Bytes()}, err
}

// configParts are [Configs] that share the user's large files with those of the other members.
type configParts struct {
	member           spec.Member
	butane, ignition butane.Parts
	// tls are the member's certificates and keys, whether or not the configs have them.
	tls []butane.File
}

func (r *Renderer) memberParts(m spec.Member) (configParts, error) {
	// User-data never depends on the addresses that were found.
	machine, err := r.machine(m, r.cluster.FindsAddresses())
	if err != nil {
		return configParts{}, err
	}
	config := r.config(m, machine)
	list, err := r.revocations()
	if err != nil {
		return configParts{}, err
	}
	config.TLS = slices.Concat(list, config.TLS)
	if record := m.Delivery().Record(r.cluster.SSHKeys); !record.IsEmpty() {
		// It is for root alone, since it holds the text that the Butane appends to files.
		config.Files = append(slices.Clip(config.Files), butane.File{Path: member.WrittenFile, Mode: 0o600, Content: record.String()})
	}
	parts := configParts{member: m, tls: machine.TLS}
	parts.butane, parts.ignition, err = r.userData(m, config)
	if err == nil && r.cluster.FindsAddresses() && !r.cluster.LacksAddress(m) {
		parts.tls, err = r.memberTLS(m)
	}
	return parts, err
}

// CheckButane refuses what would keep the member's configs from being rendered, but for their size.
func (r *Renderer) CheckButane(m spec.Member) error {
	if len(m.Snippets) == 0 {
		return nil
	}
	machine, err := r.machine(m, r.cluster.LacksAddress(m))
	if err == nil {
		_, _, err = r.builder.Build(r.config(m, machine))
	}
	return err
}

// config adds to a machine what only Ignition sets up.
func (r *Renderer) config(m spec.Member, machine Machine) butane.Config {
	config := butane.Config{
		Variant: butane.Variant(r.cluster.OS), SSHKeys: r.cluster.SSHKeys, Snippets: m.FromButane.Rest,
		Files: machine.Files, Links: machine.Links, Units: machine.Units, Shared: m.FromButane.Shared,
	}
	// A live system gets them from iPXE. Ignition would fail there, for want of a boot loader to change.
	if !r.cluster.LiveBoot() {
		config.KernelArguments = r.cluster.KernelArguments
	}
	if r.cluster.Certs.Delivery == spec.Embedded {
		config.TLS = machine.TLS
	}
	if machine.Installed.Content != "" {
		config.Files = append(slices.Clip(config.Files), machine.Installed)
	}
	if m.DataDisk != "" {
		disk := r.dataDisk(m.DataDisk)
		config.Devices = []string{m.DataDisk}
		config.Files, config.Units = slices.Concat(config.Files, disk.Files), slices.Concat(config.Units, disk.Units)
	}
	return config
}

// Members renders every member's configs, in the file's order.
func (r *Renderer) Members() ([]Configs, error) {
	return each(r.cluster.Members, r.Member)
}

// A File is one file of the output directory.
type File struct {
	// Path is relative, with forward slashes.
	Path string
	// Data is the content, or the start of it if there is a Rest.
	Data []byte
	// Rest is for configs with large files of the user's, which all members share. Read both with [File.Parts].
	Rest butane.Parts
	// Secret files are for their owner's eyes only.
	Secret bool
}

// Parts is the whole content.
func (f File) Parts() butane.Parts { return append(butane.Parts{f.Data}, f.Rest...) }

func configFile(path string, content butane.Parts, secret bool) File {
	const worthSharing = 1 << 20
	if content.Len() < worthSharing {
		return File{Path: path, Data: content.Bytes(), Secret: secret}
	}
	return File{Path: path, Data: content[0], Rest: content[1:], Secret: secret}
}

// Files renders the whole output directory.
func (r *Renderer) Files() ([]File, error) {
	// Side by side, so that no core idles while the last of a few members finishes.
	var members []configParts
	var clients [][]File
	var kubernetes []File
	var group errgroup.Group
	group.Go(func() (err error) {
		members, err = each(r.cluster.Members, r.memberParts)
		return err
	})
	group.Go(func() (err error) {
		if clients, err = each(r.cluster.Clients, r.clientFiles); err == nil {
			kubernetes, err = r.kubernetesFiles()
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	var files []File
	for _, m := range members {
		// Always secret: the user's own Butane may hold keys where ours does not.
		files = append(files,
			configFile("members/"+m.member.Name+".bu", m.butane, true),
			configFile("members/"+m.member.Name+".ign", m.ignition, true))
	}
	for _, m := range members {
		files = append(files, certificateFiles(m.member, m.tls)...)
	}
	files = append(files, File{Path: "ca.crt", Data: r.secrets.ClientBundle()})
	files = append(files, slices.Concat(clients...)...)
	files = append(files, r.dnsFiles()...)

	pxe, err := r.pxeFiles(members)
	return slices.Concat(files, pxe, kubernetes), err
}

// each applies f to the items on all cores, and keeps their order. Problems with
// the input are gathered, each once.
func each[In, Out any](items []In, f func(In) (Out, error)) ([]Out, error) {
	results, errs := make([]Out, len(items)), make([]error, len(items))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, item := range items {
		group.Go(func() error {
			results[i], errs[i] = f(item)
			return errs[i]
		})
	}
	if group.Wait() == nil {
		return results, nil
	}
	var problems problem.List
	for _, err := range errs {
		if err != nil && !problems.Absorb(err) {
			return nil, err
		}
	}
	return nil, problems.Err()
}
