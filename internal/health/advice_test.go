package health

import (
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// A world is the healthy cluster c1, seen over SSH too, until a test spoils it. Members count from 1.
type world struct {
	Evidence
	cluster *spec.Cluster
	answers []Answer
}

func newWorld(t *testing.T, size int) *world {
	w := &world{Evidence: Evidence{
		LockPath: "cluster.lock", Machines: map[string]observed.State{}, Unreached: map[string]error{},
	}}
	w.cluster, w.answers = healthy(t, size)
	for i, m := range w.cluster.Members {
		w.Machines[m.Name] = observed.State{
			Active: true, HasData: true, HasDatabase: true, DataCluster: 0xc1, DataMember: ID(i + 1), ServerCert: "PEM",
		}
	}
	return w
}

func (w *world) assess() *Report { return Assess(w.cluster, w.answers, w.Evidence) }

// agreed has an agent tell that these voters once had the same data.
func (w *world) agreed(voters ...member.ID) {
	notes := &member.AgentNotes{Agreement: member.Agreement{Cluster: 0xc1, Voters: voters}}
	w.Agents = map[string]member.AgentStatus{"m1": {Notes: notes}}
}

func (w *world) edit(n int, change func(*observed.State)) {
	name := w.answers[n-1].Member
	machine := w.Machines[name]
	change(&machine)
	w.Machines[name] = machine
}

// down makes a member's etcd refuse connections, and has the rest lose their quorum if they are too few.
func (w *world) down(n int, change func(*observed.State)) {
	fail(&w.answers[n-1], Contact{DialErr: errors.New("connection refused")}, errors.New("failed"))
	w.edit(n, change)
	for i := range w.answers {
		a := &w.answers[i]
		if a.Status == nil {
			continue
		}
		up := slices.DeleteFunc(slices.Clone(w.answers), func(other Answer) bool {
			return !other.isIn(a.ClusterID())
		})
		a.Quorate = len(up) >= Majority(len(a.Members))
	}
}

// split moves members into a cluster of their own. Each side lists only its own members.
func (w *world) split(id ID, numbers ...int) {
	var moved, staying []*observed.Peer
	for i, entry := range w.answers[0].Members {
		if slices.Contains(numbers, i+1) {
			moved = append(moved, entry)
		} else {
			staying = append(staying, entry)
		}
	}
	for i := range w.answers {
		w.answers[i].Members = staying
		if slices.Contains(numbers, i+1) {
			w.answers[i].Members, w.answers[i].Status.ClusterID = moved, id
			w.edit(i+1, func(m *observed.State) { m.DataCluster = id })
		}
	}
}

func (w *world) record(n int, cluster member.Lineage) {
	w.edit(n, func(m *observed.State) { m.Record.Cluster = cluster })
}

func (w *world) alarm(kind string, id ID) {
	for _, a := range w.answers {
		if a.Status != nil {
			a.Status.Alarms = append(a.Status.Alarms, observed.Alarm{Kind: kind, MemberID: id})
		}
	}
}

func stopped(m *observed.State) { m.Active = false }

func (w *world) unreachable(n int) {
	name := w.answers[n-1].Member
	delete(w.Machines, name)
	w.Unreached[name] = errors.New("no route")
}

func wiped(m *observed.State) {
	*m = observed.State{Active: true, ServerCert: "PEM"}
	m.Diagnosis.Failure, m.Diagnosis.Cause = observed.Waiting, "waiting: no majority"
}

func failing(failure observed.Failure) func(*observed.State) {
	return func(m *observed.State) { m.Diagnosis.Failure, m.Diagnosis.Cause = failure, "the logged cause" }
}

// failsHashCheck has the line with which etcd ends if any one peer's hash is not its own.
func failsHashCheck(m *observed.State) {
	m.Diagnosis.Failure, m.Diagnosis.Cause = observed.LastFailure(
		`{"level":"fatal","msg":"discovery failed","error":"3 found data inconsistency with peers"}`)
}

func held(hold member.Hold, more ...func(*observed.State)) func(*observed.State) {
	return func(m *observed.State) {
		for _, change := range more {
			change(m)
		}
		m.Active, m.Hold = false, hold
	}
}

// rebooted is a survivor that serves no client, and lists the voters m1 to mN.
func rebooted(commitIndex uint64, voters int) func(*observed.State) {
	return func(m *observed.State) {
		m.Diagnosis.CommitIndex = commitIndex
		for i := range voters {
			m.Diagnosis.Peers = append(m.Diagnosis.Peers, observed.Peer{Name: fmt.Sprint("m", i+1)})
		}
	}
}

var (
	original = member.Lineage{ID: 0xc1}
	restored = member.Replace(0xc2, original)
)

func TestWhichClusterIsKept(t *testing.T) {
	for name, test := range map[string]struct {
		spoil                 func(*world)
		recorded              ID
		foreign, mayReset     string
		undecided, unaccepted bool
		says                  string
	}{
		"release 1 recorded nothing": {spoil: func(*world) {}, mayReset: "m1 m2 m3"},
		"the lock records it":        {spoil: func(w *world) { w.Lock = original }, recorded: 0xc1, mayReset: "m1 m2 m3"},
		"the recorded cluster is the smaller": {
			spoil:    func(w *world) { w.split(0xc2, 3); w.Lock = restored },
			recorded: 0xc2, foreign: "m1 m2", mayReset: "m1 m2", says: "only cluster c1 has accepted are lost",
		},
		"a member's record replaces the lock's": {
			spoil:    func(w *world) { w.split(0xc2, 3); w.Lock = original; w.record(1, original); w.record(3, restored) },
			recorded: 0xc2, foreign: "m1 m2", mayReset: "m1 m2", says: "cluster.lock records the cluster c1",
		},
		"two clusters and no record": {
			spoil:   func(w *world) { w.split(0xc2, 3) },
			foreign: "m3", undecided: true, says: "cluster c1 (m1, m2) serves at revision 0; cluster c2 (m3) serves",
		},
		"two clusters whose records do not know each other": {
			spoil:   func(w *world) { w.split(0xc2, 3); w.Lock = original; w.record(3, member.Lineage{ID: 0xc2}) },
			foreign: "m3", undecided: true, says: "--accept-cluster ID",
		},
		"a stopped member has the other cluster's data": {
			spoil:   func(w *world) { w.split(0xc2, 3); w.down(3, stopped) },
			foreign: "m3", undecided: true, says: "cluster c2 (m3) has no quorum",
		},
		"the operator accepts one of two": {
			spoil:    func(w *world) { w.split(0xc2, 3); w.Lock, w.Accept = original, 0xc2 },
			recorded: 0xc2, foreign: "m1 m2", mayReset: "m1 m2",
		},
		"founded anew": {
			spoil:    func(w *world) { w.Lock = member.Lineage{ID: 0xc0} },
			recorded: 0xc0, foreign: "m1 m2 m3", unaccepted: true,
			says: "`etcdgen apply cluster.yaml --accept-cluster c1`; to get the earlier data back, run `etcdgen restore",
		},
		"rebuilt from another checkout": {
			spoil:     func(w *world) { w.Lock = member.Lineage{ID: 0xc0}; w.record(1, original) },
			undecided: true, unaccepted: true, says: "--accept-cluster c1",
		},
		"only the replaced cluster serves": {
			spoil:    func(w *world) { w.split(0xc2, 3); w.Lock = restored; w.down(3, stopped); w.unreachable(3) },
			recorded: 0xc2, foreign: "m1 m2", unaccepted: true, says: "bring the members of the recorded cluster back",
		},
		"a reused disk records a cluster that is gone": {
			spoil:    func(w *world) { w.Lock = original; w.record(2, member.Lineage{ID: 0xc0}) },
			recorded: 0xc1, mayReset: "m1 m2 m3",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 3)
			test.spoil(w)
			r := w.assess()
			var foreign, mayReset []string
			for _, m := range r.Members {
				if m.Foreign {
					foreign = append(foreign, m.Name)
				}
				if r.CheckReset(m.Name) == nil {
					mayReset = append(mayReset, m.Name)
				}
			}
			sound := test.foreign == "" && !test.undecided
			if r.Recorded.ID != test.recorded || r.Undecided != test.undecided || r.Unaccepted != test.unaccepted ||
				strings.Join(foreign, " ") != test.foreign || strings.Join(mayReset, " ") != test.mayReset ||
				r.Healthy != sound || (r.CheckOneCluster() == nil) != sound ||
				!strings.Contains(fmt.Sprint(r.Faults, r.Warnings), test.says) {
				t.Errorf("%v may be reset in\n%+v", mayReset, r)
			}
			if got := commands(r); (test.undecided || test.unaccepted) && got != "" {
				t.Errorf("a decision is due, but status gives the commands %s", got)
			}
		})
	}
}

// commands are the distinct ones that a report gives, in order, without "etcdgen" and the file.
func commands(r *Report) string {
	var lines []string
	for _, f := range r.Faults {
		line := strings.NewReplacer("etcdgen ", "", " cluster.yaml", "").Replace(strings.Join(f.Command, " "))
		if line != "" && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "; ")
}

func TestAdvice(t *testing.T) {
	c, _ := healthy(t, 3)
	older, err := secrets.New(c, time.Now().Add(-time.Hour))
	must.Succeed(t, err)
	newer := new(*older)
	must.Succeed(t, newer.Renew(1000*time.Hour, time.Now()))
	refuseTLS := func(w *world, ours, theirs *secrets.Secrets) {
		w.Secrets = ours
		for i := range w.answers {
			fail(&w.answers[i], Contact{Connected: true, Certificate: &x509.Certificate{}},
				errors.New("remote error: tls: bad"))
			w.edit(i+1, func(m *observed.State) { m.Record.Secrets = theirs.Hash() })
		}
	}
	for name, test := range map[string]struct {
		size           int
		spoil          func(*world)
		commands, says string
		healthy        bool
	}{
		"no SSH is no fault": {3, func(w *world) { w.unreachable(1) }, "", "journal of m1: no route", true},
		"authentication":     {3, func(w *world) { w.Auth = Auth{Enabled: true, BlocksJoins: true} }, "", "authentication is on", true},
		"a stopped member":   {3, func(w *world) { w.down(3, stopped) }, "apply", "is stopped", false},
		"a hold on a running member": {3, func(w *world) {
			w.edit(2, func(m *observed.State) { m.Hold = member.HeldAsRemoved })
		}, "apply", "would not start again", false},
		"a corrupt database": {3, func(w *world) { w.down(3, failing(observed.CorruptDatabase)) },
			"member reset m3", "the logged cause", false},
		"no reset under authentication": {3, func(w *world) {
			w.down(3, failing(observed.CorruptLog))
			w.Auth = Auth{Enabled: true, BlocksJoins: true}
		},
			"", "could not join again", false},
		"an unknown panic": {
			3, func(w *world) { w.down(3, failing(observed.Panic)) }, "member reset m3", "crash-looping", false,
		},
		"a lack of memory": {3, func(w *world) {
			w.down(3, func(m *observed.State) {
				m.Diagnosis.Failure, m.Diagnosis.Cause = observed.LastFailure("fatal error: runtime: out of memory")
			})
		}, "", "more memory", false},
		"another crash": {3, func(w *world) { w.down(3, failing(observed.Crash)) }, "", "crash-looping", false},
		"two corrupt members go together": {5, func(w *world) {
			w.down(2, failing(observed.CorruptLog))
			w.down(4, failing(observed.CorruptDatabase))
		}, "member reset m2 m4", "", false},
		"a start comes before a reset": {5, func(w *world) { w.down(2, failing(observed.CorruptLog)); w.down(4, stopped) },
			"apply; member reset m2", "", false},
		"a full disk": {3, func(w *world) {
			w.down(3, failing(observed.DiskFull))
			w.edit(3, func(m *observed.State) { m.Diagnosis.Space = &observed.Space{Data: 130 << 20} })
		}, "member reset m3 --discard-data", "disk is full", false},
		"a full disk costs no other member its data": {5, func(w *world) {
			w.Lock = original
			w.down(2, func(m *observed.State) { m.Active, m.DataCluster = false, 0xc2 })
			w.down(3, failing(observed.DiskFull))
			w.edit(3, func(m *observed.State) { m.Diagnosis.Space = &observed.Space{Data: 130 << 20} })
		}, "member reset m2; member reset m3 --discard-data", "sets the member's data aside", false},
		"the only member's disk is full": {1, func(w *world) {
			w.down(1, failing(observed.DiskFull))
			w.edit(1, func(m *observed.State) { m.Diagnosis.Space = &observed.Space{Data: 130 << 20} })
		}, "", "the logged cause free space in", false},
		"a full disk under a running member": {3, func(w *world) {
			w.edit(3, func(m *observed.State) { m.Diagnosis.Space = &observed.Space{} })
		}, "", "disk is full", false},
		"a member ID that the cluster does not list": {3, func(w *world) {
			w.down(3, func(m *observed.State) { m.Active, m.DataMember = false, 0xab })
		}, "member reset m3", "member ab, which the cluster does not list", false},
		"a join that waits": {3, func(w *world) { w.down(3, wiped) }, "apply", "waiting: no majority", false},

		"the quota": {
			3, func(w *world) { w.answers[0].Status.DBSize = etcdconfig.DefaultQuota }, "defrag", "quota", false,
		},
		"NOSPACE":    {3, func(w *world) { w.alarm(NoSpace, 0xab) }, "defrag", "NOSPACE", false},
		"other data": {3, func(w *world) { w.Differing = []string{"m2"} }, "member reset m2", "differs", false},
		"other data than two that agreed with it": {
			3, func(w *world) { w.Differing = []string{"m2"}; w.agreed(1, 2, 3) }, "member reset m2", "differs", false,
		},
		"other data, and no agent runs that could tell who has agreed": {
			3, func(w *world) { w.Differing = []string{"m2"} }, "member reset m2", "compare their values first", false,
		},
		"other data than two whose agreed hash has changed": {3, func(w *world) {
			w.Differing = []string{"m2"}
			w.agreed(1, 2, 3)
			w.Agreement = w.Agents["m1"].Notes.Agreement.WithoutChanged(1, 3)
		}, "", "has changed since all members had the same", false},
		"other data than a newcomer and its leader": {
			3, func(w *world) { w.Differing = []string{"m2"}; w.agreed(1, 2, 7) }, "", "may have copied damaged data", false,
		},
		"other data than a majority that the agents have never seen agree with it": {3, func(w *world) {
			w.cluster.Agent, w.Differing = &spec.Agent{}, []string{"m2"}
			w.Agents = map[string]member.AgentStatus{"m1": {Notes: &member.AgentNotes{}}}
		}, "", "may have copied damaged data", false},
		"a failed hash check, and the agents cannot be asked who has agreed": {3, func(w *world) {
			w.down(3, failsHashCheck)
			w.cluster.Agent, w.HashesCompared = &spec.Agent{}, true
		}, "", "may have copied damaged data", false},
		"an alarm names a member that fails its hash check beside a newcomer and its leader": {3, func(w *world) {
			w.down(3, failsHashCheck)
			w.alarm(Corrupt, 3)
			w.agreed(1, 7, 3)
			w.HashesCompared = true
		}, "", "may have copied damaged data", false},
		"an alarm names a member beside a newcomer and its leader, and the hashes are not known": {3, func(w *world) {
			w.alarm(Corrupt, 3)
			w.agreed(1, 7, 3)
		}, "", "first checks that their data agrees", false},
		"no majority": {
			3, func(w *world) { w.Differing = []string{"m1", "m2", "m3"} }, "", "no majority agrees", false,
		},
		"a failed hash check beside a corrupt member": {3, func(w *world) {
			w.down(3, failsHashCheck)
			w.HashesCompared, w.Differing = true, []string{"m1", "m2"}
		}, "", "do not reset it; if its journal", false},
		"a failed hash check beside a member that is outvoted": {5, func(w *world) {
			w.down(3, failsHashCheck)
			w.HashesCompared, w.Differing = true, []string{"m1"}
		}, "member reset m1", "starts by itself once", false},
		"a failed hash check beside members that agree": {3, func(w *world) { w.down(3, failsHashCheck); w.HashesCompared = true },
			"member reset m3", "the members that serve agree", false},
		"a failed hash check beside members that were not compared": {3, func(w *world) { w.down(3, failsHashCheck) },
			"", "`etcdgen doctor cluster.yaml`", false},
		"a failed hash check beside a newcomer and its leader, which were not compared": {3, func(w *world) {
			w.down(3, failsHashCheck)
			w.agreed(1, 7, 3)
		}, "", "may have copied damaged data", false},
		"a failed hash check beside a newcomer and its leader, during an upgrade": {3, func(w *world) {
			w.down(3, failsHashCheck)
			w.agreed(1, 7, 3)
			w.HashesCompared, w.answers[0].Status.Version = true, "3.7.4"
		}, "", "may have copied damaged data", false},
		"a failed hash check with one witness": {3, func(w *world) { w.down(2, stopped); w.down(3, failsHashCheck) },
			"apply", "do not reset it; bring back the other voters", false},
		"a failed hash check during an upgrade": {3, func(w *world) {
			w.down(3, failsHashCheck)
			w.HashesCompared, w.answers[0].Status.Version = true, "3.7.4"
		}, "", "for every other member", false},
		"a failed hash check before a stop": {3, func(w *world) {
			w.down(3, failsHashCheck)
			w.edit(3, stopped)
			w.HashesCompared = true
		}, "apply", "is stopped", false},
		"a failed hash check is no loss of data": {3, func(w *world) { w.down(2, wiped); w.down(3, failsHashCheck) },
			"", "since m3 has failed etcd's hash check", false},
		"CORRUPT, ID 0": {
			3, func(w *world) { w.alarm(Corrupt, 0); w.HashesCompared = true }, "alarm disarm", "", false,
		},
		"CORRUPT on the only voter": {
			1, func(w *world) { w.alarm(Corrupt, 1); w.HashesCompared = true }, "", "no other voter", false,
		},
		"CORRUPT without hashes": {3, func(w *world) { w.alarm(Corrupt, 0) }, "", "CORRUPT", false},
		"CORRUPT blames the wrong member": {3,
			func(w *world) { w.alarm(Corrupt, 2); w.Differing = []string{"m1"} },
			"member reset m1", "", false},

		"the others are only unreachable": {3, func(w *world) { w.down(2, stopped); w.unreachable(2); w.down(3, stopped); w.unreachable(3) },
			"", "only if they are lost for good, run `etcdgen restore cluster.yaml --from-member m1`", false},
		"one is wiped and one unreachable": {3, func(w *world) { w.down(2, wiped); w.down(3, stopped); w.unreachable(3) },
			"", "bring a majority", false},
		"one is wiped and one stopped": {3, func(w *world) { w.down(2, wiped); w.down(3, stopped) }, "apply", "", false},
		"the others have lost their data": {3,
			func(w *world) { w.down(1, wiped); w.down(3, failing(observed.CorruptDatabase)) },
			"restore --from-member m2", "loses any write that had not reached m2", false},
		"the further of two rebooted survivors": {5, func(w *world) {
			w.down(1, rebooted(7, 5))
			w.down(2, rebooted(9, 5))
			for n := 3; n <= 5; n++ {
				w.down(n, wiped)
			}
		}, "restore --from-member m2", "at commit index 9", false},
		"a survivor that etcd has found corrupt": {5, func(w *world) {
			w.alarm(Corrupt, 1)
			for n := 3; n <= 5; n++ {
				w.down(n, wiped)
			}
		}, "restore --from-member m2", "", false},
		"the only survivor is found corrupt": {3, func(w *world) { w.alarm(Corrupt, 1); w.down(2, wiped); w.down(3, wiped) },
			"", "the writes since that snapshot are lost", false},
		"a silent member may have later writes": {5, func(w *world) {
			w.down(2, stopped)
			w.unreachable(2)
			for n := 3; n <= 5; n++ {
				w.down(n, wiped)
			}
		}, "", "start the other members first", false},
		"the only voter is stopped, and the others never joined": {3, func(w *world) {
			w.down(1, stopped)
			w.down(2, wiped)
			w.down(3, wiped)
		}, "apply", "", false},
		"a lone member without its log": {1, func(w *world) {
			w.down(1, func(m *observed.State) { wiped(m); m.HasDatabase = true })
		}, "restore --from-member m1", "", false},
		"the recorded member is stopped beside a foreign majority": {3, func(w *world) {
			w.split(0xc2, 3)
			w.Lock = restored
			w.down(3, stopped)
		}, "ssh m3.etcd.test sudo systemctl enable --now etcd-member", "", false},

		"no defrag that would be refused": {3, func(w *world) {
			w.answers[0].Status.DBSize = etcdconfig.DefaultQuota
			w.down(3, stopped)
			w.unreachable(3)
		}, "", "would cost the quorum", false},

		"a restore that has moved no data": {3, func(w *world) {
			for n := 1; n <= 3; n++ {
				w.down(n, held(member.HeldForRestore))
			}
		}, "restore --cancel", "", false},
		"a restore that has": {3, func(w *world) {
			w.down(1, held(member.HeldForRestoredData, wiped))
			w.down(2, held(member.HeldForRestore))
			w.down(3, held(member.HeldForRestore))
		}, "restore --resume", "has moved the members' data", false},
		"a second restore, which also holds a member that the first abandoned": {2, func(w *world) {
			w.Lock = restored
			noted := func(m *observed.State) { m.Restore.Note = &member.RestoreNote{Cluster: member.Replace(0xc3, restored)} }
			w.down(1, held(member.HeldForRestore, noted, func(m *observed.State) { m.DataCluster = 0xc2 }))
			w.down(2, held(member.HeldForRestore, noted))
		}, "restore --cancel", "", false},
		"a second restore, which holds only a new machine, after one that never started": {2, func(w *world) {
			w.Lock = restored
			noted := func(cluster member.Lineage) func(*observed.State) {
				return func(m *observed.State) { m.Restore.Note = &member.RestoreNote{Cluster: cluster} }
			}
			w.down(1, held(member.HeldForRestoredData, wiped, noted(restored)))
			w.down(2, held(member.HeldForRestore, wiped, noted(member.Replace(0xc3, restored))))
		}, "restore --resume", "has moved the members' data", false},
		"release 1's restore, which cannot be resumed": {1, func(w *world) {
			w.down(1, held(member.HeldForOldRestore, wiped))
		}, "", "--from SNAPSHOT` again", false},
		"a member left over from a restore": {3, func(w *world) {
			w.split(0xc2, 1, 2)
			w.Lock = restored
			w.down(3, held(member.HeldForRestore))
		}, "member reset m3", "", false},

		"the checkout is behind": {3, func(w *world) { refuseTLS(w, older, newer) },
			"", "cannot authenticate to the members, which may well have a quorum; this checkout's secrets are " +
				"out of date", false},
		"the members are behind": {3, func(w *world) { refuseTLS(w, newer, older) }, "apply", "older secrets", false},
		"the certificates have expired": {3, func(w *world) { refuseTLS(w, older, older); w.ExpiredSecrets = true },
			"certs renew", "", false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, test.size)
			test.spoil(w)
			r := w.assess()
			said := fmt.Sprint(r.Faults, r.Warnings, r.NotChecked)
			if commands(r) != test.commands || !strings.Contains(said, test.says) || r.Healthy != test.healthy {
				t.Errorf("got the commands %q, want %q and %q in\n%s", commands(r), test.commands, test.says, said)
			}
			if r.CannotAuthenticate && strings.Contains(said, "no quorum") {
				t.Errorf("a failure of TLS is taken for a lost quorum: %s", said)
			}
		})
	}
}

// restore --from-member refuses a cluster that has a quorum.
func TestARestoreFromAnOutvotedMemberIsAdvisedOnlyAfterTheOthersStop(t *testing.T) {
	for name, spoil := range map[string]func(*world){
		"it serves":           func(w *world) { w.Differing = []string{"m3"} },
		"it does not start":   func(w *world) { w.down(3, failsHashCheck) },
		"none has a majority": func(w *world) { w.Differing = []string{"m1", "m2", "m3"} },
	} {
		w := newWorld(t, 3)
		w.HashesCompared = true
		w.agreed(1, 7, 3)
		spoil(w)
		before, after, _ := strings.Cut(w.assess().Faults[0].Remedy, "--from-member")
		if !strings.Contains(before, "systemctl stop etcd-member") || !strings.Contains(after, "any write that had not reached") {
			t.Errorf("%s: the advice is %s--from-member%s", name, before, after)
		}
	}
}

// Butane that configures the reboots makes the default staggered, with no agent.
func TestWithoutTheButaneTheUpdateStrategyIsNotJudged(t *testing.T) {
	for _, lacksButane := range []bool{false, true} {
		w := newWorld(t, 3)
		w.cluster.Agent, w.cluster.Updates.Strategy, w.cluster.LacksButane = &spec.Agent{}, spec.UpdatesLock, lacksButane
		w.edit(1, func(m *observed.State) { m.Staggered = true })
		w.edit(2, func(m *observed.State) { m.Staggered, m.Agent.Installed, m.Agent.Running = true, true, true })
		warnings := strings.Join(w.assess().Warnings, "\n")
		if strings.Contains(warnings, "has no agent") == lacksButane || strings.Contains(warnings, "its own window") == lacksButane {
			t.Errorf("lacksButane is %v, and the warnings are %q", lacksButane, warnings)
		}
	}
}
