package spec

import (
	"fmt"
	"slices"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/butane/lint"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/yamltext"
)

// loadSnippets translates each of the user's Butane files once.
func (r *reader) loadSnippets() {
	if r.LacksButane {
		return
	}
	loaded := map[string]*butane.Snippet{}
	load := func(field string, paths []string) (snippets []*butane.Snippet) {
		for i, path := range paths {
			if !r.IsValid(item(field, i), "os") {
				continue
			}
			if _, ok := loaded[path]; !ok {
				loaded[path] = r.loadSnippet(item(field, i), r.Input(path))
			}
			if s := loaded[path]; s != nil {
				snippets = append(snippets, s)
			} else {
				r.hasBadButane = true
			}
		}
		return snippets
	}
	common := load("butane", r.Butane)
	for i := range r.Members {
		m := &r.Members[i]
		var size int64
		for _, s := range slices.Concat(common, load(memberField(i, "butane"), m.Butane)) {
			if !slices.Contains(m.Snippets, s) {
				m.Snippets, size = append(m.Snippets, s), size+s.Size
			}
		}
		m.Added, m.FromButane.os = butane.Merge(m.Snippets), r.OS
		if field := "butane"; size > butane.MaxSize {
			if len(m.Butane) > 0 {
				field = memberField(i, "butane")
			}
			r.Fail(field, fmt.Sprintf("the Butane files of %s unpack to %d bytes together, over the limit of %d MiB",
				m.Name, size, butane.MaxSize>>20), butane.SizeHint)
		}
	}
}

func (r *reader) loadSnippet(field, path string) *butane.Snippet {
	data, err := yamltext.ReadFile(path)
	if err != nil {
		r.Fail(field, "cannot read "+path+": "+problem.Cause(err), "paths are relative to this file")
		return nil
	}
	if what := r.guard().Content(data); what != "" {
		r.Fail(field, leakMessage(path, what), butane.LeakHint)
		return nil
	}
	snippet, err := butane.ParseSnippet(butane.Variant(r.OS), path, data, r.guard())
	if err != nil {
		if !r.problems.Absorb(err) {
			r.Fail(field, err.Error(), "fix "+path)
		}
		return nil
	}
	r.noteButaneKeys(butaneFile{field, path})
	r.Warnings = append(r.Warnings, snippet.Warnings...)
	return snippet
}

// checkButane divides each member's Butane, and has it compared with the cluster file.
func (r *reader) checkButane() {
	hasButane := func(m Member) bool { return len(m.Snippets) > 0 }
	if r.hasBadButane || !slices.ContainsFunc(r.Members, hasButane) {
		return
	}
	cluster := lint.Cluster{
		Flatcar: r.OS == Flatcar, LiveBoot: r.LiveBoot(), PushesKeys: r.Certs.Delivery == Push, User: r.SSH.User,
		HostsFile: r.Network.HostsFile, AdvertisesNames: r.Network.Advertise == AdvertiseDNS,
		UpdatesOff: r.Updates.Strategy == UpdatesOff, UpdatesLock: r.Updates.Strategy == UpdatesLock,
		KernelArguments: r.KernelArguments, HasAgent: r.Agent != nil,
	}
	if len(r.NTP) > 0 {
		cluster.TimeConfig = r.TimeConfig()
	}
	rests := map[*butane.Snippet]*butane.Snippet{}
	for i := range r.Members {
		m := &r.Members[i]
		r.divideButane(m, rests)
		cluster.Members = append(cluster.Members, lint.Member{
			Name: m.Name, Hostname: m.Hostname, IP: m.IP, Added: &m.Added,
			OwnHostname: m.FromButane.Hostname, UpdateSettings: m.FromButane.UpdateConf.Settings,
		})
		// A window follows from valid names. A file with problems is refused, and its warnings are not shown.
		if len(r.problems) == 0 {
			cluster.Members[i].RebootHour = RebootHour(r.Members, m.Name)
		}
	}
	problems, warnings := lint.Check(cluster)
	for _, p := range problems {
		r.add(p)
	}
	r.Warnings = append(r.Warnings, warnings...)
}
