package planner

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/rbac"
	"github.com/etcdgen/etcdgen/internal/render"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// config is a cluster.yaml with members m1 to mN, at 10.0.0.1 and on.
func config(members int, more ...string) string {
	text := "name: test\ndomain: etcd.test\nmembers:\n"
	for i := 1; i <= members; i++ {
		text += fmt.Sprintf("  - {name: m%d, ip: 10.0.0.%[1]d}\n", i)
	}
	text += strings.Join(more, "\n") + "\nsshKeys: [" + clustertest.SSHKey + "]\n"
	// Agents would add their steps to most plans.
	if !strings.Contains(text, "updates:") {
		text += "updates: {strategy: staggered}\n"
	}
	return text
}

// A world is a healthy cluster, led by m1, as it would be seen; a test then spoils it.
type world struct {
	t        *testing.T
	keys     *secrets.Secrets
	machines map[string]*Node
	report   *health.Report
	// record and rights are as the last apply has left them.
	record credentials.Record
	rights rbac.State
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) parse(text string) *spec.Cluster {
	c, err := spec.Parse("cluster.yaml", []byte(text))
	w.must(err)
	return c
}

func installed(t *testing.T, text string) *world {
	w := &world{t: t, machines: map[string]*Node{}, report: &health.Report{Quorum: true, Leader: "m1"}}
	c := w.parse(text)
	var err error
	w.keys, err = secrets.New(c, time.Now())
	w.must(err)
	w.record = render.New(c, w.keys).Credentials(time.Now()).As(credentials.Managed)
	w.rights = rbac.Applied(c, w.keys)
	for i, m := range c.Members {
		n := must.Get(Installed(c, m, w.keys, spec.Addresses{m.Name: m.IP}))
		n.Want, n.Hosts = nil, ""
		w.machines[m.Name] = n
		w.report.Members = append(w.report.Members, health.Member{
			Name: m.Name, ListedAs: m.Name, State: health.Voter, ID: health.ID(i + 1), PeerURL: c.PeerURL(m), Votes: true,
			Answered: true, Leader: i == 0,
		})
	}
	return w
}

func (w *world) down(names ...string) {
	for i, m := range w.report.Members {
		if slices.Contains(names, m.Name) {
			w.report.Members[i].State, w.report.Members[i].Answered, w.report.Members[i].Leader = health.Unhealthy, false, false
		}
	}
	if w.report.Quorum = len(w.report.Serving()) >= health.Majority(len(w.report.Voters())); !w.report.Quorum {
		for i := range w.report.Members {
			w.report.Members[i].State, w.report.Members[i].Leader = health.Unhealthy, false
		}
	}
}

// servesUnseen has every member serve, while none answers etcdgen.
func (w *world) servesUnseen() {
	for name, n := range w.machines {
		w.down(name)
		n.ServesUnseen = true
	}
}

func (w *world) off(names ...string) {
	w.down(names...)
	for _, name := range names {
		delete(w.machines, name)
	}
}

// plan is [New] on what the world has.
func (w *world) plan(text string, options Options) (*Plan, error) {
	c := w.parse(text)
	var nodes Nodes
	var members []health.Member
	for _, m := range c.Members {
		n := &Node{Unreachable: &observed.SSHError{}}
		if machine := w.machines[m.Name]; machine != nil {
			n = new(*machine)
		}
		n.Member, n.Cluster = m, c
		seen := w.report.Member(m.Name)
		if seen.Name == "" {
			seen = health.Member{Name: m.Name, State: health.Unjoined}
		}
		seen.InFile = true
		nodes, members = append(nodes, n), append(members, seen)
	}
	report := *w.report
	report.Members = append(members, w.report.Where(func(m health.Member) bool { return nodes.Named(m.Name) == nil })...)
	facts := Facts{Cluster: c, Nodes: nodes, Report: &report}
	facts.Access = NewAccess(c, w.keys, w.record, nil, time.Now())
	for _, n := range nodes.Reached() {
		facts.Access.AddMachine(n.State)
		if err := n.Render(facts.Access.Secrets, nodes, true); err != nil {
			return nil, err
		}
	}
	for _, seen := range report.Where(func(m health.Member) bool { return !m.InFile && !m.Old }) {
		u := Unlisted{Member: seen, Unreachable: &observed.SSHError{}}
		if machine := w.machines[seen.Name]; machine != nil {
			u.Unreachable, u.State = nil, machine.State
		}
		facts.Unlisted = append(facts.Unlisted, u)
	}
	if report.Quorum {
		facts.Rights = &Rights{Have: w.rights, Users: rbac.Users(c, facts.Access.Secrets)}
	}
	if err := CheckRequest(facts, options); err != nil {
		return nil, err
	}
	return New(facts, options)
}

// outline has a word for each step, and the members that it is for.
func outline(p *Plan) string {
	var steps []string
	for _, step := range p.Steps {
		kind := string(step.Kind)
		if step.Update.Restart == Restart {
			kind = "restart"
		}
		steps = append(steps, strings.Join(append([]string{kind}, step.Members...), " "))
	}
	return strings.Join(steps, ", ")
}

const (
	option   = "etcd: {options: {snapshot-count: 5000}}"
	embedded = "certs: {delivery: embedded}"
	rolling  = "restart m2, restart m3, restart m1"
	quiet    = "update m2, update m3, update m1"
)

func version(v string) string { return "etcd: {version: " + v + "}" }

func off(names ...string) func(*world) { return func(w *world) { w.off(names...) } }

func down(names ...string) func(*world) { return func(w *world) { w.down(names...) } }

var prune = Options{Prune: true}

func TestNewPlan(t *testing.T) {
	renew := func(w *world) { w.must(w.keys.Renew(24*time.Hour, time.Now())) }
	pending := func(name string, paths ...string) func(*world) {
		return func(w *world) {
			n := w.machines[name]
			n.State.Pending, n.Files.Pending, n.Files.Now = paths, paths, maps.Clone(n.Files.Found)
			maps.DeleteFunc(n.Files.Now, func(path string, _ member.Found) bool { return !slices.Contains(paths, path) })
		}
	}
	ownBackupJob := func(w *world) {
		w.machines["m1"].Files.Found["/usr/local/bin/etcd-backup"] = member.Found{Kind: member.File, SHA256: "theirs"}
	}
	const hosts = "network: {hostsFile: true}"
	checkPlans(t, map[string]planCase{
		"no change":                    {to: config(3)},
		"a member that does not serve": {to: config(3), spoil: down("m2"), note: "m2 does not serve"},
		"an option":                    {to: config(3, option), want: rolling},
		"a port":                       {to: config(3, "etcd: {metricsPort: 2381}"), want: rolling},
		"the firewall":                 {to: config(3, "network: {firewall: false}"), want: quiet},
		"a cidr that fits":             {to: config(3, "network: {cidr: 10.0.0.0/24}"), want: quiet},
		"new certificates":             {to: config(3), spoil: renew, want: quiet},
		"a new member":                 {to: config(4), want: quiet, note: "m4 is not up yet"},
		"a new member, by hosts file":  {from: config(3, hosts), to: config(4, hosts), want: "hosts m1 m2 m3, " + quiet},
		"no more hosts file":           {from: config(3, hosts), to: config(3), want: "hosts m1 m2 m3"},
		"backups off":                  {from: config(3, "backups: {}"), to: config(3), want: quiet},
		"a CA more": {to: config(3), want: rolling, spoil: func(w *world) {
			other, err := secrets.New(w.parse(config(3)), time.Now())
			w.must(err)
			w.keys.CAs, w.keys.Phase = append(w.keys.CAs, other.CAs...), secrets.TrustBoth
		}},

		"a removed member gets the files, and stays stopped": {
			to: config(4, option), from: config(4), want: "update m4, " + rolling, note: "m4 is stopped and not in the cluster",
			spoil: func(w *world) { w.machines["m4"].State.Active, w.report.Members = false, w.report.Members[:3] },
		},

		"cut off before a restart":       {to: config(3), spoil: pending("m3", member.EtcdEnv), want: "restart m3"},
		"cut off before a new CA loaded": {to: config(3), spoil: pending("m3", member.CACert), want: "restart m3"},
		"cut off after a leaf": {
			to: config(3), spoil: pending("m3", member.TLSDir+"/peer.key"), want: "update m3",
		},
		"what was begun comes first": {
			to: config(3, option), spoil: pending("m3", member.EtcdEnv), want: "restart m3, restart m2, restart m1",
		},
		"cut off before the cluster was told": {to: config(3), want: "restart m2", spoil: func(w *world) {
			w.report.Members[1].PeerURL = "https://old.test:2380"
		}},

		"one of three is off": {
			to: config(3, option), spoil: off("m3"), left: "would cost the quorum", note: "m2 is not restarted",
		},
		"one of three is off, and new certificates": {
			to: config(3), spoil: func(w *world) { renew(w); w.off("m3") }, want: "update m2, update m1",
			note: "m3 cannot be reached", left: "ssh",
		},
		"one of three is down, and first": {
			to: config(3, option), spoil: down("m3"), want: "restart m3, restart m2, restart m1",
		},
		"one of five is off": {
			from: config(5), to: config(5, option), spoil: off("m2"),
			want: "restart m3, restart m4, restart m5, restart m1", left: "ssh",
		},
		"two of three are off":  {to: config(3, option), spoil: off("m2", "m3"), left: "no quorum"},
		"two of three are down": {to: config(3, option), spoil: down("m2", "m3"), want: rolling},
		"a new peer port with no quorum": {
			to: config(3, "etcd: {peerPort: 3380}"), spoil: down("m2", "m3"), want: quiet, left: "takes a quorum",
		},
		"all have expired": {
			to: config(3), spoil: func(w *world) { renew(w); w.down("m1", "m2", "m3") }, want: "certificates m1 m2 m3",
		},
		"a lone member": {
			from: config(1), to: config(1, option), want: "restart m1", note: "does not serve while one restarts",
		},
		"a client that is left while one of two clusters is accepted": {
			from: config(3, "clients: [{name: app}]"), to: config(3), options: Options{AcceptCluster: 1}, want: "accept-cluster",
			spoil: func(w *world) { w.report.Split = true }, left: "no access was revoked",
		},
		"two clusters": {
			to: config(3), spoil: func(w *world) { w.report.Split = true }, refusal: "more than one cluster",
		},
		"a removed member stays out": {from: config(4), to: config(4, option), want: "update m4, " + rolling,
			note: "was removed", spoil: func(w *world) {
				w.machines["m4"].State.Hold, w.report.Members = member.HeldAsRemoved, w.report.Members[:3]
			}},

		"an unlisted member": {from: config(4), to: config(3), want: quiet, note: "--prune removes it", left: "keeps its access"},
		"a living unlisted member goes last": {
			from: config(4), to: config(3, option), options: prune,
			want: rolling + ", remove m4, revoke-members m1 m2 m3, end-connections m1 m2 m3",
		},
		"a dead unlisted member goes first": {
			from: config(4), to: config(3, option), options: prune, spoil: off("m4"),
			want: "remove m4, " + rolling + ", revoke-members m1 m2 m3, end-connections m1 m2 m3",
		},
		"a dead unlisted member that stays": {
			from: config(4), to: config(3, option), spoil: off("m4"), want: quiet, left: "would cost the quorum",
		},
		"an unlisted member that is needed": {
			to: config(2), options: prune, spoil: off("m2"), want: "update m1", note: "m3 is not in the file, and stays",
			left: "keeps its access",
		},

		"replacements that are not up": {
			to: strings.NewReplacer("m2, ip: 10.0.0.2", "m4, ip: 10.0.0.4", "m3, ip: 10.0.0.3",
				"m5, ip: 10.0.0.5").Replace(config(3)),
			options: prune, want: "update m1", note: "m2 is not in the file, and stays", left: "keeps its access",
		},
		"a dead one goes before its replacement is up": {
			to:      strings.Replace(config(3), "m3, ip: 10.0.0.3", "m4, ip: 10.0.0.4", 1),
			options: prune, spoil: off("m3"),
			want: "remove m3, update m2, update m1, revoke-members m1 m2, end-connections m1 m2",
		},

		"a hold on a running member": {to: config(3), want: "update m2", note: "lift its hold", spoil: func(w *world) {
			w.machines["m2"].State.Hold = member.HeldAsRemoved
		}},
		"a member left over by a restore": {to: config(3), want: "restart m3", note: "lift its hold",
			spoil: func(w *world) {
				w.down("m3")
				state := &w.machines["m3"].State
				state.Hold, state.Active, state.HasData = member.HeldForRestore, false, false
			}},
		"a restore that has not finished": {to: config(3), refusal: "held by a restore", spoil: func(w *world) {
			w.down("m1", "m2", "m3")
			w.machines["m3"].State.Hold = member.HeldForRestore
		}},
		"a stopped member": {to: config(3), want: "restart m3", note: "which is stopped", spoil: func(w *world) {
			w.down("m3")
			w.machines["m3"].State.Active = false
		}},
		"a user's own backup job stays": {to: config(3), spoil: ownBackupJob},
		"and is not replaced": {
			to: config(3, "backups: {}"), spoil: ownBackupJob, refusal: "that etcdgen did not write",
		},

		"a cluster that serves under another CA": {
			to: config(3), want: "trust m1 m2 m3, certificates m1 m2 m3, restart m1, restart m2, restart m3",
			note:  "stop trusting the CA",
			spoil: func(w *world) { w.servesUnseen(); w.keys = must.Get(secrets.New(w.parse(config(3)), time.Now())) },
		},
		"new certificates where only the route fails": {
			to: config(3), want: "update m1, update m2, update m3", note: "certificates valid until: ",
			spoil: func(w *world) { w.servesUnseen(); renew(w) },
		},
		"growing from one": {
			from: config(1, embedded), to: config(3, embedded), want: "update m1", note: "refresh the stored user-data",
		},

		"an upgrade that one member has had": {to: config(3, version("3.7.4")),
			want: "pull m1 m2 m3, snapshot, " + rolling, spoil: func(w *world) {
				w.machines["m2"].Running = etcdconfig.Version{Minor: 7, Patch: 4}
			}},
		"an upgrade":    {to: config(3, version("3.7.4")), want: "pull m1 m2 m3, snapshot, " + rolling},
		"another patch": {to: config(3, version("3.6.16")), want: "pull m1 m2 m3, " + rolling},
		"a downgrade":   {to: config(3, version("3.5.36")), refusal: "would be a downgrade"},
		"a skip": {
			from: config(3, version("3.5.36")), to: config(3, version("3.7.4")), refusal: "would skip a series",
		},
		"from too old a 3.5": {
			from: config(3, version("3.5.31")), to: config(3, version("3.6.17")), refusal: "must start from 3.5.32",
		},
		"from too old a 3.6": {
			from: config(3, version("3.6.10")), to: config(3, version("3.7.4")), refusal: "must start from 3.6.11",
		},
		"an upgrade with one off": {
			from: config(5), to: config(5, version("3.7.4")), spoil: off("m5"), left: "needs every voter",
		},
		"no version, on an older":   {from: config(3, version("3.5.36")), to: config(3)},
		"no version, on a newer":    {from: config(3, version("3.7.4")), to: config(3)},
		"no version, and an option": {from: config(3, version("3.5.36")), to: config(3, option), want: rolling},
		"back from half an upgrade": {to: config(3, version("3.6.17")), want: "pull m2, restart m2", spoil: func(w *world) {
			newer := installed(w.t, config(3, version("3.7.4"))).machines["m2"]
			m := w.machines["m2"]
			m.Running, m.State.Etcd, m.State.Earlier, m.Files = newer.Running, newer.State.Etcd, newer.State.Etcd, newer.Files
		}},

		"another os":  {to: config(3, "os: flatcar"), note: "needs a reinstall: os is flatcar"},
		"a data disk": {to: config(3, "dataDisk: /dev/vdb"), note: "needs a reinstall: dataDisk"},
	})
}

// A planCase is an edit of a running cluster's file, which has three members unless from says otherwise.
type planCase struct {
	from, to string
	spoil    func(*world)
	options  Options
	// want is the outline, or else refusal is part of the error.
	want, refusal string
	// note is part of the plan's text, and left of what makes the run fail. Without left, nothing may.
	note, left string
}

func checkPlans(t *testing.T, cases map[string]planCase) {
	for name, test := range cases {
		t.Run(name, func(t *testing.T) {
			if test.from == "" {
				test.from = config(3)
			}
			w := installed(t, test.from)
			if test.spoil != nil {
				test.spoil(w)
			}
			plan, err := w.plan(test.to, test.options)
			if test.refusal != "" {
				if err == nil || !strings.Contains(err.Error(), test.refusal) {
					t.Fatalf("got %v, want a refusal with %q", err, test.refusal)
				}
				return
			}
			w.must(err)
			if got := outline(plan); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
			if left := errors.Join(plan.Missed...); (left == nil) != (test.left == "") || !strings.Contains(fmt.Sprint(left), test.left) {
				t.Errorf("what is left should be %q, and is: %v", test.left, left)
			}
			if text := plan.String(); !strings.Contains(text, test.note) || strings.Contains(text, "BEGIN") {
				t.Errorf("the plan lacks %q, or shows a key:\n%s", test.note, text)
			}
		})
	}
}

func TestNoPlanCostsAQuorumThatCouldBeKept(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	accepted := 0
	for range 40 {
		size := 3 + random.IntN(4)
		w := installed(t, config(size))
		serving := map[string]bool{}
		for _, m := range slices.Clone(w.report.Members) {
			switch random.IntN(6) {
			case 0:
				w.off(m.Name)
			case 1:
				w.down(m.Name)
			default:
				serving[m.Name] = true
			}
		}
		plan, err := w.plan(config(size-random.IntN(2), option), prune)
		if err != nil || !w.report.Quorum {
			continue
		}
		if strings.Contains(outline(plan), "restart") {
			accepted++
		}
		for _, step := range plan.Steps {
			if step.Kind != RemoveMember && step.Kind != EndConnections && step.Update.Restart != Restart {
				continue
			}
			for _, name := range step.Members {
				delete(serving, name)
				if step.Kind == RemoveMember {
					size--
				}
				if len(serving) < health.Majority(size) && size > 2 {
					t.Fatalf("%s leaves %d of %d, in: %s", name, len(serving), size, outline(plan))
				}
				if step.Kind != RemoveMember {
					serving[name] = true
				}
			}
		}
	}
	if accepted < 15 {
		t.Errorf("only %d plans restart a member", accepted)
	}
}

func TestHostsFollowEachMemberAsItMoves(t *testing.T) {
	const hosts = "network: {hostsFile: true}"
	w := installed(t, config(3, hosts))
	plan, err := w.plan(strings.NewReplacer("10.0.0.", "10.0.1.", "etcd.test", "new.test").Replace(config(2, hosts)), Options{})
	w.must(err)
	want := member.LocalHosts + "10.0.0.1 m1.new.test\n10.0.1.2 m2.new.test\n" +
		"10.0.0.1 m1.etcd.test\n10.0.0.2 m2.etcd.test\n10.0.0.3 m3.etcd.test\n"
	if got := plan.Nodes[0].HostsNow(plan.Nodes, plan.Report, "m2"); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}
