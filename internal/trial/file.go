package trial

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/project"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/trial/qemu"
	"github.com/etcdgen/etcdgen/internal/trial/registry"
	"github.com/etcdgen/etcdgen/internal/yamltext"
)

// Default is the cluster for a trial without a file. Its key is a stand-in that the copy replaces.
func Default(system spec.OS) (*spec.Cluster, error) {
	return spec.Parse("", fmt.Appendf(nil, `name: trial
domain: etcd.test
os: %s
sshKeys: [ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHhl0fjvnMBSe6tCNBk+gNzpYNLeBE+lBg8UbV7jhcZY]
network:
  cidr: 10.20.0.0/24
etcd:
  version: %s
members:
  - {name: etcd-1, ip: 10.20.0.11}
  - {name: etcd-2, ip: 10.20.0.12}
  - {name: etcd-3, ip: 10.20.0.13}
`, system, etcdconfig.DefaultVersion))
}

// A Difference is a part of a cluster file that a trial does not reproduce.
type Difference struct {
	Field string `json:"field"`
	// Instead says what the trial does.
	Instead string `json:"instead"`
}

// A fileCopy is the trial's version of a cluster file.
type fileCopy struct {
	original    *spec.Cluster
	tree        *yaml.Node
	differences []Difference
}

// leftOut are the fields that a copy lacks, and what that means. A field of the members stands for each member's.
var leftOut = []Difference{
	{"backups.to", "nothing is uploaded"},
	{"certs.ca", "the trial has a CA of its own"},
	{"certs.encryptTo", "the trial's secrets are not encrypted"},
	{"etcd.join", "the members found a cluster of their own"},
	{"etcd.pull", "the members pull the image from a registry inside the trial"},
	{"pxe", "the members boot from a disk that has the system already"},
	{"ssh.config", "ssh has the trial's config"},
	{"ssh.jump", "ssh connects straight into the trial"},
	{"members[].sshHost", "ssh connects straight into the trial"},
	// These follow from one above, or noteDifferences has them.
	{"backups.s3", ""}, {"backups.encryptTo", ""}, {"backups.changes", ""}, {"backups.retain", ""},
	{"members[].installDisk", ""}, {"etcd.bootstrap", ""}, {"ssh", ""},
}

// copyFile rewrites a cluster for guests on this host, to which sshKey logs in.
func copyFile(c *spec.Cluster, host qemu.Host, sshKey string) (*fileCopy, error) {
	if err := checkButane(c); err != nil {
		return nil, err
	}
	f := &fileCopy{original: c, tree: c.Expanded()}
	for _, d := range leftOut {
		if f.remove(d.Field) && d.Instead != "" {
			f.differences = append(f.differences, d)
		}
	}
	if c.Backups != nil && c.Backups.Keep == 0 {
		f.remove("backups")
	}
	// These defaults follow from fields that are gone.
	if c.UploadsBackups() {
		set(f.tree, "agent.metricsPort", &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(c.Agent.MetricsPort)})
	}
	if c.LiveBoot() {
		set(f.tree, "updates.strategy", text(string(c.Updates.Strategy)))
	}
	keys := c.SSHKeys
	if c.File == "" {
		keys = nil
	}
	set(f.tree, "sshKeys", list(append(slices.Clone(keys), sshKey)))
	set(f.tree, "ssh.user", text("core"))
	if c.Has("etcd.image") {
		set(f.tree, "etcd.image", text(imageInTrial(c)))
		// The original may name it only by a tag beside a digest.
		if !c.Etcd.ImageFollowsVersion() {
			set(f.tree, "etcd.version", text(c.Etcd.Version.String()))
		}
	}
	if host.Emulates() {
		f.slowElections()
	}
	f.renameDataDisks()
	f.noteDifferences(host)
	return f, f.linkButane()
}

const copyHeader = "# A trial's cluster file, written by `etcdgen try`. Commands on it reach only the trial, and refuse it in another directory.\n" +
	"# Edit it and apply it as any other. Its Butane files, if it has any, are the original ones.\n"

func (f *fileCopy) text() []byte {
	marked := *f.tree
	marked.Content = append([]*yaml.Node{text(spec.TrialField), {Kind: yaml.ScalarNode, Value: "true"}}, marked.Content...)
	return yamltext.Encode(copyHeader, &marked)
}

// validate finds what only a render would, and reports it as in the file at path, where there is no trial yet.
func (f *fileCopy) validate(path string) error {
	c, err := spec.Parse(path, yamltext.Encode(copyHeader, f.tree))
	if err == nil {
		_, err = project.Validate(c, time.Now())
	}
	return err
}

func (f *fileCopy) differs(field, format string, args ...any) {
	f.differences = append(f.differences, Difference{field, fmt.Sprintf(format, args...)})
}

// imageInTrial is the name under which the trial's registry has the cluster's image. The guests know no other registry.
func imageInTrial(c *spec.Cluster) string {
	if c.Etcd.Image == c.Etcd.Version.Image() {
		return c.Etcd.Image
	}
	sum := sha256.Sum256([]byte(c.Etcd.Image))
	tag := "v" + c.Etcd.Version.String()
	// apply trusts a release in the tag, and would no longer check that a pinned image holds etcd.version.
	if !c.Etcd.ImageFollowsVersion() {
		tag = "pinned"
	}
	return fmt.Sprintf("%s/trial/etcd-%x:%s", registry.Host, sum[:4], tag)
}

// slowElections keeps emulated members, which can pause for seconds, from electing one leader after another.
func (f *fileCopy) slowElections() {
	if c := f.original; c.NamesOption("heartbeat-interval") || c.NamesOption("election-timeout") {
		return
	}
	set(f.tree, "etcd.options.heartbeat-interval", &yaml.Node{Kind: yaml.ScalarNode, Value: "400"})
	set(f.tree, "etcd.options.election-timeout", &yaml.Node{Kind: yaml.ScalarNode, Value: "4000"})
	f.differs("etcd.options", "the election timeout is 4 s, since the guests are emulated")
}

// noteDifferences is for the fields whose effect in a trial differs only for some values.
func (f *fileCopy) noteDifferences(host qemu.Host) {
	c := f.original
	if c.Platform != spec.Metal {
		f.differs("platform", "the metadata service is a mock, and the system's image is the one for QEMU")
	}
	if c.PXE != nil && c.PXE.Arch != host.Arch {
		f.differs("pxe.arch", "the members are %s, like this machine", host.Arch)
	}
	if c.SSH.User != "" && c.SSH.User != "core" {
		f.differs("ssh.user", "ssh logs in as core")
	}
	if c.Has("etcd.bootstrap") && !c.Etcd.Bootstrap {
		f.differs("etcd.bootstrap", "the members found a cluster of their own")
	}
	if c.Network.Static != nil {
		f.differs("network.static", "any gateway or name server answers, and another card gets a default route and a name server by DHCP")
	}
	if len(c.NTP) > 0 {
		f.differs("ntp", "no time server answers, and the members have this machine's time")
	}
	if c.Has("updates") {
		f.differs("updates", "no update of the system arrives")
	}
	if slices.ContainsFunc(c.Members, func(m spec.Member) bool { return m.Bond != nil && m.Bond.Mode == "802.3ad" }) {
		f.differs("network.static.bond", "the switch has no LACP, so the bond uses one of its ports")
	}
}

// linkButane names the Butane files where they are, since the files that they name are beside them.
func (f *fileCopy) linkButane() error {
	c := f.original
	link := func(owner *yaml.Node, paths []string) (err error) {
		paths = slices.Clone(paths)
		for i, path := range paths {
			if paths[i], err = filepath.Abs(c.Input(path)); err != nil {
				return err
			}
		}
		if len(paths) > 0 {
			set(owner, "butane", list(paths))
		}
		return nil
	}
	for i, m := range c.Members {
		if err := link(find(f.tree, "members").Content[i], m.Butane); err != nil {
			return err
		}
	}
	return link(f.tree, c.Butane)
}

// checkButane refuses what would keep a guest from booting, or etcdgen from logging in.
func checkButane(c *spec.Cluster) error {
	var problems problem.List
	for _, m := range c.Members {
		for _, snippet := range m.Snippets {
			for _, need := range snippet.RemoteSources() {
				problems.Add(need.Problem("Ignition would fetch this, and nothing leaves a trial's network",
					"download it, and name the file with `local:` in a copy of the Butane"))
			}
			for _, need := range snippet.TPMs() {
				problems.Add(need.Problem("Ignition would bind a volume to the machine, and a trial's machines lack a TPM",
					"leave it out of a copy of the Butane"))
			}
			for _, need := range snippet.Devices() {
				if !isOnRootDisk(need.Value) {
					problems.Add(need.Problem("Ignition would wait for the disk "+need.Value+", which a trial's machines lack",
						"leave it out of a copy of the Butane; a trial has only the root disk, /dev/vda, and dataDisk"))
				}
			}
		}
		if origin := m.Added.RemovesCore; origin != nil {
			problems.Add(origin.Problem("removes the user core, as which etcdgen logs in to a trial", "leave it out of a copy of the Butane"))
		}
	}
	return problems.Err()
}

// remove reports whether the file had the field.
func (f *fileCopy) remove(field string) (had bool) {
	owners := []*yaml.Node{f.tree}
	if rest, ofMembers := strings.CutPrefix(field, "members[]."); ofMembers {
		owners, field = find(f.tree, "members").Content, rest
	} else if section, rest, nested := strings.Cut(field, "."); nested {
		owners, field = []*yaml.Node{find(f.tree, section)}, rest
	}
	for _, owner := range owners {
		if i := indexOf(owner, field); i >= 0 {
			owner.Content, had = slices.Delete(owner.Content, i, i+2), true
		}
	}
	return had
}

// indexOf is the place of a key in a mapping, which may be nil.
func indexOf(mapping *yaml.Node, key string) int {
	for i := 0; mapping != nil && i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i
		}
	}
	return -1
}

func find(mapping *yaml.Node, key string) *yaml.Node {
	if i := indexOf(mapping, key); i >= 0 {
		return mapping.Content[i+1]
	}
	return nil
}

// set makes the sections on the way to a field, if they are missing.
func set(mapping *yaml.Node, field string, value *yaml.Node) {
	key, rest, nested := strings.Cut(field, ".")
	if indexOf(mapping, key) < 0 {
		mapping.Content = append(mapping.Content, text(key), &yaml.Node{Kind: yaml.MappingNode})
	}
	if at := indexOf(mapping, key) + 1; nested {
		set(mapping.Content[at], rest, value)
	} else {
		mapping.Content[at] = value
	}
}

func text(value string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
}

func list(values []string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.SequenceNode}
	for _, value := range values {
		node.Content = append(node.Content, text(value))
	}
	return node
}
