// Package diff says what an edit of the cluster file does, with no secrets and no network.
package diff

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/history"
	"github.com/etcdgen/etcdgen/internal/planner"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/render"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// Options are the user's choices.
type Options struct {
	// ShowContents prints the files of the user's Butane, which may hold secrets.
	ShowContents bool
	// Version is this release of etcdgen.
	Version string
	Now     time.Time
}

// A Diff is what `diff --json` prints.
type Diff struct {
	Changed  bool             `json:"changed"`
	Settings []history.Change `json:"settings"`
	Files    []FileChange     `json:"files"`
	Plan     planner.Summary  `json:"plan"`

	planText string
}

// Compare fails where apply would refuse the edit.
func Compare(before, after *spec.Cluster, options Options) (Diff, error) {
	if before.Name != after.Name {
		return Diff{}, after.Problem("name", fmt.Sprintf("is not %s, so the two files are of different clusters", before.Name),
			"compare two versions of one cluster's file")
	}
	withoutCA := *before
	withoutCA.Certs.CA = nil
	standIns, err := secrets.New(&withoutCA, options.Now)
	if err != nil {
		return Diff{}, err
	}
	at, err := addresses(before, after)
	if err != nil {
		return Diff{}, err
	}
	before, after = before.WithoutRegistryLogin().WithAddresses(at), after.WithoutRegistryLogin().WithAddresses(at)
	prediction, err := planner.Predict(before, after, standIns, at, options.Version)
	if err != nil {
		return Diff{}, err
	}
	prediction.Notes = append(prediction.Notes, notes(before, after, prediction)...)
	// apply does not need the user-data, but the next new machine does.
	renderer := render.New(after, standIns)
	if _, err := renderer.Members(); err != nil {
		prediction.Note("render would fail: %s", problem.OneLine(err))
	}
	for _, warning := range renderer.Warnings() {
		prediction.Note("%s", warning.Msg)
	}
	edited := withOtherButane(before, after)
	if len(edited) > 0 {
		prediction.Note("your Butane changes the user-data of %s, so render again and refresh what is stored", strings.Join(edited, ", "))
	}
	d := Diff{
		Settings: settingChanges(before, after), Files: fileChanges(before, after, prediction, options.ShowContents),
		Plan: prediction.Summary(), planText: prediction.String(),
	}
	d.Changed = len(d.Settings)+len(d.Files)+len(edited) > 0 || d.Plan.Pending
	return d, nil
}

func notes(before, after *spec.Cluster, prediction planner.Prediction) (notes []string) {
	if len(prediction.Before) == 0 {
		notes = append(notes, "no member keeps its name, so the data would be left behind; "+
			"add new members first, and remove the old ones in a later change")
	}
	if before.Etcd.VersionNamed && !after.Etcd.VersionNamed && before.Etcd.Version != after.Etcd.Version {
		notes = append(notes, fmt.Sprintf("the members stay on etcd %s, but new user-data will have the default, %s",
			before.Etcd.Version, after.Etcd.Version))
	}
	if after.FindsAddresses() {
		notes = append(notes, "some addresses above are examples, since neither the cluster files nor the lock file has the real ones")
	}
	return notes
}

func settingChanges(before, after *spec.Cluster) []history.Change {
	changes := history.Changes(before.Settings(), after.Settings())
	for i, c := range changes {
		changes[i].Old, changes[i].New = spec.WithoutPassword(c.Field, c.Old), spec.WithoutPassword(c.Field, c.New)
	}
	return changes
}

func keysOfBoth[Value any](a, b map[string]Value) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// addresses are where the members run now. Where neither a file nor the lock file tells,
// it takes one that both files allow, so that the plan says a restart depends on the machine.
func addresses(before, after *spec.Cluster) (spec.Addresses, error) {
	store, err := secrets.Store{Cluster: after}.WithRecordedAddresses()
	if err != nil {
		return nil, err
	}
	at := store.Cluster.FoundAddresses()
	network := before.Network.CIDR
	if later := after.Network.CIDR; !network.IsValid() || later.Overlaps(network) && later.Bits() > network.Bits() {
		network = later
	}
	if !network.IsValid() {
		network = netip.MustParsePrefix("192.0.2.0/24")
	}
	for _, m := range slices.Concat(after.Members, before.Members) {
		if m.IP.IsValid() {
			at[m.Name] = m.IP
		}
	}
	standIn := network.Addr()
	for _, m := range slices.Concat(before.Members, after.Members) {
		for !at[m.Name].IsValid() {
			if standIn = standIn.Next(); !slices.Contains(slices.Collect(maps.Values(at)), standIn) {
				at[m.Name] = standIn
			}
		}
	}
	return at, nil
}
