// Package render turns a cluster and its secrets into files.
//
// It is a pure function: it reads no clock, no file and no network, and draws
// no random number, so the same input always gives the same bytes.
package render

import (
	"cmp"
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
	"github.com/etcdgen/etcdgen/internal/yamltext"
	"github.com/etcdgen/etcdgen/metadata"
)

// A Renderer renders one cluster. It may be used from several goroutines.
type Renderer struct {
	cluster  *spec.Cluster
	secrets  *secrets.Secrets
	platform metadata.Platform
	builder  butane.Builder
	// shared is the part of a machine that all members have in common.
	shared func() Machine
	// revocations is [Renderer.embeddedRevocations].
	revocations func() ([]butane.File, error)
	// checkButaneKeys fails if the user's Butane has a key that the secrets give.
	checkButaneKeys func() error
	// usedPlaceholder is true once a config had no room for more than that.
	usedPlaceholder atomic.Bool
}

// New returns a renderer of c.
func New(c *spec.Cluster, s *secrets.Secrets) *Renderer {
	r := &Renderer{cluster: c, secrets: s}
	r.platform, _ = metadata.Lookup(c.Platform) // spec admits no other name
	r.shared, r.revocations = sync.OnceValue(r.sharedMachine), sync.OnceValues(r.embeddedRevocations)
	r.checkButaneKeys = sync.OnceValue(func() error { return c.CheckButaneKeys(s.PublicKeys(c.Holders())) })
	return r
}

// Configs are one member's boot configs. They share the user's large files with those of the other members.
type Configs struct {
	Member spec.Member
	Butane butane.Parts
	// Ignition is the user-data. It is packed if the platform has no room for it otherwise.
	Ignition butane.Parts
	// tls are the member's certificates and keys, whether or not the configs have them.
	tls []butane.File
}

// Member renders the configs of m.
func (r *Renderer) Member(m spec.Member) (Configs, error) {
	// User-data never depends on the addresses that were found.
	machine, err := r.machine(m, r.cluster.FindsAddresses())
	if err = cmp.Or(err, r.checkButaneKeys()); err != nil {
		return Configs{}, err
	}
	config := r.config(m, machine)
	list, err := r.revocations()
	if err != nil {
		return Configs{}, err
	}
	config.TLS = slices.Concat(list, config.TLS)
	config.Files = withRecord(config.Files, m.Delivery().Record(r.cluster.SSHKeys))
	configs := Configs{Member: m, tls: machine.TLS}
	configs.Butane, configs.Ignition, err = r.userData(m, config)
	if err == nil && r.cluster.FindsAddresses() && !r.cluster.LacksAddress(m) {
		configs.tls, err = r.memberTLS(m)
	}
	return configs, err
}

func withRecord(files []butane.File, record member.Written) []butane.File {
	if record.IsEmpty() {
		return files
	}
	// It is for root alone, since it holds the text that the Butane appends to files.
	return append(slices.Clip(files), butane.File{Path: member.WrittenFile, Mode: 0o600, Content: record.String()})
}

// CheckButane refuses what would keep the member's configs from being rendered, but for their size.
func (r *Renderer) CheckButane(m spec.Member) error {
	if len(m.Snippets) == 0 {
		return nil
	}
	machine, err := r.machine(m, r.cluster.LacksAddress(m))
	if err = cmp.Or(err, r.checkButaneKeys()); err == nil {
		_, _, err = r.builder.Build(r.config(m, machine))
	}
	return err
}

// config adds to a machine what only Ignition sets up.
func (r *Renderer) config(m spec.Member, machine Machine) butane.Config {
	config := butane.Config{
		Variant: butane.Variant(r.cluster.OS), SSHKeys: r.cluster.SSHKeys, Snippets: m.FromButane.Rest,
		Files: machine.Files, Links: machine.Links, Units: machine.Units, Shared: m.FromButane.Shared, Later: r.laterPaths(),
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
		// These are units, and not Ignition's storage.filesystems: Ignition takes a
		// disk with a partition table for a blank one, and formats it.
		config.Devices = []string{m.DataDisk}
		config.Files = append(slices.Clip(config.Files), DiskScript(r.cluster.OS))
		config.Units = append(slices.Clip(config.Units),
			r.deviceUnit("etcd-disk.service", m.DataDisk), r.deviceUnit("var-lib-etcd.mount", m.DataDisk))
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
	Path    string
	Content butane.Parts
	// Secret files are for their owner's eyes only.
	Secret bool
}

func publicFile[Text string | []byte](path string, content Text) File {
	return File{Path: path, Content: butane.Parts{[]byte(content)}}
}

func secretFile[Text string | []byte](path string, content Text) File {
	return File{Path: path, Content: butane.Parts{[]byte(content)}, Secret: true}
}

// yamlFile writes the documents under a line that says what they are for.
func yamlFile(path, purpose string, documents ...any) File {
	return publicFile(path, yamltext.Encode("# Written by etcdgen. "+purpose+"\n", documents...))
}

// Files renders the whole output directory.
func (r *Renderer) Files() ([]File, error) {
	members, err := r.Members()
	if err != nil {
		return nil, err
	}
	clients, err := each(r.cluster.Clients, r.clientFiles)
	if err != nil {
		return nil, err
	}
	var files, certificates []File
	for _, m := range members {
		// Always secret: the user's own Butane may hold keys where ours does not.
		files = append(files,
			File{Path: "members/" + m.Member.Name + ".bu", Content: m.Butane, Secret: true},
			File{Path: "members/" + m.Member.Name + ".ign", Content: m.Ignition, Secret: true})
		certificates = append(certificates, certificateFiles(m)...)
	}
	ca := []File{publicFile("ca.crt", r.secrets.ClientBundle())}
	kubernetes, kubernetesErr := r.kubernetesFiles()
	pxe, pxeErr := r.pxeFiles(members)
	files = slices.Concat(files, certificates, ca, slices.Concat(clients...), r.dnsFiles(), pxe, r.prometheusFiles(), kubernetes)
	return files, cmp.Or(kubernetesErr, pxeErr)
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
