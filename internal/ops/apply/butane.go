package apply

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/access/remote"
	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/render"
)

// usersButane is what a member should have of the user's own Butane, and what it has.
type usersButane struct {
	delivery *butane.Delivery
	effects  render.Effects
	// digest is what installed.env has on a machine that booted with this Butane.
	digest string
	// hashes are those of the delivery's whole files.
	hashes map[string]string

	// stored is the member's record. It is nil if it has none.
	stored *member.ButaneRecord
	found  map[string]remote.Entry
	// texts are those of the files that the Butane appends to, or did.
	texts map[string]string
}

func (n *Node) renderButane() error {
	b := &n.butane
	b.delivery, b.digest, b.hashes = n.Delivery(), butane.Digest(n.Snippets), map[string]string{}
	b.effects = render.NewEffects(n.Cluster.OS, b.delivery.Items)
	for _, item := range b.delivery.Items {
		if item.Kind != butane.WholeFile {
			continue
		}
		content, err := item.Read()
		if err != nil {
			return problem.New(fmt.Sprintf("cannot read %s from the Butane of %s: %v", item.Path, n.Name, err),
				"check that entry's source and compression")
		}
		b.hashes[item.Path] = remote.Hash(content)
	}
	return nil
}

// readButane finds out what the machine has at the paths that the Butane names, or did.
func (n *Node) readButane(ctx context.Context, m *fleet.Machine) error {
	b := &n.butane
	text, err := m.Session.ReadFile(ctx, member.ButaneRecordFile)
	if err != nil {
		return err
	}
	if b.stored = nil; len(text) > 0 {
		record, err := member.ParseButaneRecord(text)
		if err != nil {
			return problem.New(err.Error(), "use the latest release of etcdgen, or remove that file on the member; "+
				"apply then leaves in place whatever has since left your Butane")
		}
		b.stored = &record
	}
	earlier, wanted := n.earlierRecord(), b.delivery.Record()
	additions := sortedUnion(slices.Collect(maps.Keys(earlier.Appended)), slices.Collect(maps.Keys(wanted.Appended)))
	paths := sortedUnion(earlier.Paths, additions, pathsOfItems(b.delivery.Items))
	if b.found, err = m.Session.Entries(ctx, paths); err != nil {
		return err
	}
	b.texts = map[string]string{}
	for _, path := range additions {
		if text, err = m.Session.ReadFile(ctx, path); err != nil {
			return err
		}
		b.texts[path] = string(text)
	}
	return nil
}

// earlierRecord is the stored one. For a machine without, installed.env tells whether it booted with this Butane or with none.
func (n *Node) earlierRecord() member.ButaneRecord {
	stored, booted := n.butane.stored, n.State.Installed[member.ButaneVar]
	edited := booted != n.butane.digest
	switch {
	case stored != nil && (!stored.InstalledUnknown || edited):
		return *stored
	case edited:
		return member.ButaneRecord{InstalledUnknown: booted != ""}
	}
	record := n.butane.delivery.Record()
	if stored != nil {
		record.Paths, record.Appended, record.Enabled = stored.Paths, stored.Appended, stored.Enabled
	}
	return record
}

// changedInstallParts are those that only a reinstall brings up to date.
func (n *Node) changedInstallParts() []member.InstallPart {
	have, want := n.earlierRecord().Installed, n.butane.delivery.Record().Installed
	parts := sortedUnion(slices.Collect(maps.Keys(have)), slices.Collect(maps.Keys(want)))
	return slices.DeleteFunc(parts, func(part member.InstallPart) bool { return have[part] == want[part] })
}

// butaneReinstallNeeds is the reason why the Butane takes a reinstall, if it does.
func (n *Node) butaneReinstallNeeds() []string {
	var parts []string
	for _, part := range n.changedInstallParts() {
		parts = append(parts, string(part))
	}
	if len(parts) == 0 {
		return nil
	}
	reason := "its butane files have changed in their " + strings.Join(parts, ", ")
	if n.earlierRecord().InstalledUnknown {
		reason = "its butane files have changed, and it has no record of their " + strings.Join(parts, ", ") +
			"; one apply with the Butane that it booted with makes that record"
	}
	if n.Cluster.LiveBoot() {
		reason += "; it boots live, so a reboot is enough"
	}
	return []string{reason}
}

// writeButaneRecord brings the record up to date where nothing else of the Butane changes.
func (n *Node) writeButaneRecord(ctx context.Context, m *fleet.Machine) error {
	change := n.planButane()
	if !change.isEmpty() || change.Record == "" {
		return nil
	}
	if err := m.Session.WriteButaneRecord(ctx, change.Record); err != nil {
		return err
	}
	return n.readButane(ctx, m)
}

func pathsOfItems(items []butane.Item) []string {
	paths := make([]string, len(items))
	for i, item := range items {
		paths[i] = item.Path
	}
	return paths
}

func sortedUnion[T ~string](lists ...[]T) []T {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}
