//go:build linux

package remote

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/planner"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

var unitSeeds = flag.Uint64("unit-seeds", 4, "how many sequences of edits to units to play")

func TestAfterAnyEditsOfUnitsTheLinksAreThoseOfAnInstall(t *testing.T) {
	for seed := range *unitSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 1))
			current := site{}.edited(random, 8)
			p, last := newPlayer(t, current), current
			for range 6 {
				next := pick(random, current, current, last).edited(random, random.IntN(4))
				switch last = next; random.IntN(4) {
				case 0:
					p.cutOff(next, random.IntN(100))
				case 1:
					p.rollBack(next, pick(random, 100, random.IntN(100)))
				default:
					p.apply(next)
					current = next
				}
			}
		})
	}
}

// These are too rare for a few seeds.
func TestAnEditOfUnitsAndItsRollbackLeaveTheLinksOfAnInstall(t *testing.T) {
	type units = map[string]siteUnit
	const wanted = "[Install]\nWantedBy=one.target\n"
	template := func(instance string) units {
		return units{"t@.service": {enabled: "true", contents: wanted + "DefaultInstance=" + instance}}
	}
	dropIn := "[Install]\nWantedBy=two.target\n"
	for name, sites := range map[string][2]site{
		"another default instance":                   {{units: template("x")}, {units: template("y")}},
		"a link to that one goes":                    {{template("x"), map[string]string{"own.target.wants/t@x.service": "../t@.service"}}, {units: template("x")}},
		"a system's unit gets a target":              {{}, {units: units{"on.service": {dropIn: dropIn}}}},
		"and loses it":                               {{units: units{"on.service": {enabled: "true", dropIn: dropIn}}}, {}},
		"its alias goes":                             {{links: map[string]string{"alias-on.service": "../../../usr/lib/systemd/system/on.service"}}, {}},
		"a unit that names it goes":                  {{units: units{"a.service": {contents: wanted + "Also=on.service"}}}, {}},
		"a system's unit with Also= is disabled":     {{}, {units: units{"on.service": {enabled: "false"}}}},
		"a unit that it names loses its mask":        {{units: units{"on.timer": {masked: true}}}, {}},
		"or its entry":                               {{units: units{"on.timer": {enabled: "true"}}}, {}},
		"a system's default instance loses its mask": {{units: units{"tty@1.service": {masked: true}}}, {}},
		"or its own entry":                           {{units: units{"tty@1.service": {enabled: "true"}}}, {}},
		"a new unit that a preset names":             {{}, {units: units{"listed.service": {contents: wanted}}}},
		"and that was disabled before":               {{units: units{"listed.service": {enabled: "false"}}}, {units: units{"listed.service": {enabled: "false", contents: wanted}}}},
		"that unit gains its [Install]":              {{units: units{"listed.service": {contents: "[Unit]\nDescription=x\n"}}}, {units: units{"listed.service": {contents: wanted}}}},
		"while it is disabled": {
			{units: units{"listed.service": {enabled: "false", contents: "[Unit]\nDescription=x\n"}}}, {units: units{"listed.service": {enabled: "false", contents: wanted}}},
		},
		"a template without an instance": {{}, {units: units{"t@.service": {enabled: "true", contents: wanted}}}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPlayer(t, sites[0])
			p.rollBack(sites[1], 100)
			p.apply(sites[1])
		})
	}
}

func TestAUnitLosesTheLinksOfADropInThatWentWhileItWasMasked(t *testing.T) {
	p := newPlayer(t, site{units: map[string]siteUnit{"on.service": {dropIn: "[Install]\nWantedBy=two.target\n"}}})
	p.apply(site{units: map[string]siteUnit{"on.service": {masked: true}}})
	p.apply(site{})
}

func TestARollbackDoesNotEnableAUnitToWhichACutOffRunHadLinked(t *testing.T) {
	const wanted = "[Install]\nWantedBy=one.target\n"
	units := map[string]siteUnit{"a.service": {contents: wanted}}
	p := newPlayer(t, site{units: units})
	p.cutOff(site{units, map[string]string{"own.target.wants/a.service": "../a.service"}}, 100)
	p.rollBack(site{units: map[string]siteUnit{"a.service": {contents: "[Unit]\n" + wanted}}}, 100)
}

// A player takes sites through the planner and the scripts, on a machine that has only the user's files.
type player struct {
	*machine
	session   *Session
	systemctl string
	keys      *secrets.Secrets
	node      *planner.Node
	committed site
}

func newPlayer(t *testing.T, first site) *player {
	netlab.Need(t, "systemctl")
	p := &player{systemctl: must.Get(exec.LookPath("systemctl")), machine: newMachine(t), committed: first}
	// Functions are quicker than the machine's fakes. No unit runs.
	p.write("/functions", `sync() { :; }; chown() { :; }; restorecon() { :; }; timeout() { :; }
systemctl() {
	case $1:$3 in
	is-enabled:* | enable:* | disable:*) '`+p.systemctl+`' --root '`+p.root+`' "$@" ;;
	show:ActiveState) echo inactive ;;
	esac
}`)
	t.Setenv("BASH_ENV", p.root+"/functions")
	t.Logf("installed:\n%s", first)
	p.boot(first, p.systemctl)
	c := p.cluster(first)
	p.session, p.keys = p.login(), must.Get(secrets.New(c, time.Now()))
	p.node = must.Get(planner.Installed(c, c.Members[0], p.keys, spec.Addresses{"m1": c.Members[0].IP}))
	record := p.node.Files.Record
	record.Entries = slices.DeleteFunc(record.Entries, func(e member.WrittenEntry) bool { return e.Owner != member.ByUser })
	p.write(member.WrittenFile, record.String())
	return p
}

func (p *player) cluster(s site) *spec.Cluster {
	p.write("/site.bu", "variant: fcos\nversion: 1.5.0\n"+s.String())
	return must.Get(spec.Parse("cluster.yaml", []byte("name: test\ndomain: etcd.test\nmembers: [{name: m1, ip: 10.0.0.1}]\n"+
		"butane: ["+p.root+"/site.bu]\nsshKeys: ["+clustertest.SSHKey+"]\n")))
}

func (p *player) below(paths []string) (rooted []string) {
	for _, path := range paths {
		if strings.HasPrefix(path, "/") {
			path = p.root + path
		}
		rooted = append(rooted, path)
	}
	return rooted
}

func (p *player) find(paths, read []string) (found, now map[string]member.Found) {
	rooted, rootedNow, err := p.session.Find(p.t.Context(), p.below(p.node.State.Pending), p.below(paths), p.below(read))
	must.Succeed(p.t, err)
	unrooted := func(all map[string]member.Found) map[string]member.Found {
		result := map[string]member.Found{}
		for path, f := range all {
			f.Real, f.User, f.Group = strings.TrimPrefix(f.Real, p.root), "0", "0"
			result[strings.TrimPrefix(path, p.root)] = f
		}
		return result
	}
	return unrooted(rooted), unrooted(rootedNow)
}

func (p *player) plan(s site) planner.Update {
	n, state := p.node, p.inspect(p.session)
	n.Cluster, n.Want, n.State.Pending, n.State.PendingUnits = p.cluster(s), nil, nil, state.PendingUnits
	n.Member = n.Cluster.Members[0]
	for _, path := range state.Pending {
		n.State.Pending = append(n.State.Pending, strings.TrimPrefix(path, p.root))
	}
	must.Succeed(p.t, n.Render(p.keys, planner.Nodes{n}, false))
	records, _ := p.find(nil, []string{member.WrittenFile})
	must.Succeed(p.t, n.ReadRecord(records))
	n.Want = nil
	n.Files.Record.Entries = slices.DeleteFunc(n.Files.Record.Entries, func(e member.WrittenEntry) bool { return e.Owner != member.ByUser })
	n.Files.Found, n.Files.Now = p.find(n.Paths())
	return n.Update(&health.Report{})
}

// install makes that percentage of apply's requests.
func (p *player) install(s site, percent int) error {
	u, ctx := p.plan(s), p.t.Context()
	steps := []func() error{func() error { return p.session.RememberUnits(ctx, u.Units, p.below(u.Kept)...) }}
	var changes []member.Change
	for _, item := range u.Files.Items {
		if item.Refusal != nil {
			p.t.Skip(item.Refusal)
		}
	}
	for _, c := range u.Files.Changes {
		if c.Path != member.SSHKeys {
			c.Path, c.From = p.root+c.Path, p.root+c.From
			changes = append(changes, c)
		}
	}
	// Each run of one kind of change is a request.
	for len(changes) > 0 {
		count := 1
		for count < len(changes) && (changes[count].Action == member.Revert) == (changes[0].Action == member.Revert) {
			count++
		}
		some := changes[:count]
		steps, changes = append(steps, func() error { return p.session.Change(ctx, some) }), changes[count:]
	}
	steps = append(steps, func() error { return p.session.DisableUnits(ctx, u.Units) })
	for _, unit := range u.Units {
		steps = append(steps, func() error { _, err := p.session.ChangeUnit(ctx, unit, time.Minute); return err })
	}
	count := min(len(steps), 1+len(steps)*percent/100)
	p.t.Logf("%d of %d steps, for %v, of\n%s", count, len(steps), u.Units, s)
	for _, step := range steps[:count] {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (p *player) apply(s site) {
	must.Succeed(p.t, p.install(s, 100), p.session.Commit(p.t.Context()))
	p.committed = s
	p.compare("a commit")
}

func (p *player) cutOff(s site, percent int) {
	must.Succeed(p.t, p.install(s, percent))
	p.t.Log("cut off")
}

func (p *player) rollBack(s site, percent int) {
	must.Succeed(p.t, errors.Join(p.install(s, percent), p.session.RollBack(p.t.Context()), p.session.Commit(p.t.Context())))
	p.compare("a rollback")
}

func (p *player) compare(after string) {
	fresh := &machine{t: p.t, root: p.t.TempDir()}
	fresh.boot(p.committed, p.systemctl)
	got, want := p.unitLinks(), fresh.unitLinks()
	// A link to a masked unit starts nothing.
	maps.DeleteFunc(got, func(link, unit string) bool {
		return want[link] == "" && (p.committed.units[unit].masked || p.committed.units[filepath.Base(link)].masked)
	})
	if !maps.Equal(got, want) {
		both := maps.Clone(got)
		maps.DeleteFunc(got, func(link, unit string) bool { return want[link] == unit })
		maps.DeleteFunc(want, func(link, unit string) bool { return both[link] == unit })
		p.t.Fatalf("after %s the member has %v, and lacks %v", after, got, want)
	}
	p.t.Log("as installed, after", after)
}

// unitLinks maps each link to the name of the file that it leads to.
func (m *machine) unitLinks() map[string]string {
	links, dir := map[string]string{}, m.root+member.UnitDir
	must.Succeed(m.t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type() == fs.ModeSymlink {
			links[strings.TrimPrefix(path, dir)] = filepath.Base(must.Get(os.Readlink(path)))
		}
		return err
	}))
	return links
}
