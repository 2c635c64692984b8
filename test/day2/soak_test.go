//go:build linux

package day2

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

var (
	seeds = flag.Int("seeds", 1, "how many histories TestSoak plays")
	first = flag.Int("first", 0, "the seed of the first history")
)

func TestMain(m *testing.M) { testbed.Main(m) }

// An invariant is what must hold after any history. A failure names it.
type invariant string

const (
	linearizable    invariant = "the clients' history is linearizable, apart from what a restore said it would lose"
	adviceHeals     invariant = "following the advice ends healthy, with one cluster"
	healthyIsTrue   invariant = "a cluster that is called healthy accepts a write and survives a reboot of each member"
	backupsRestore  invariant = "a healthy cluster's backups are current, and have the hash that it has"
	rightsHold      invariant = "after an apply that exits with 0, every credential has the access that its file gives, on every member"
	nothingUndone   invariant = "no apply without --overwrite undoes another checkout's change"
	staysStopped    invariant = "a stopped member stays stopped until member start, and status says why"
	versionHolds    invariant = "a downgrade that was cut off is finished or cancelled by apply"
	rewindPutsBack  invariant = "a rewind that succeeds leaves the keys as they were"
	soundDataStays  invariant = "no agent sets a sound member's data aside"
	neverOlderCerts invariant = "what was revoked stays revoked, and certificates never get older"
)

// A seed fixes the actions and their choices. Where in its work a fault finds a
// command or a member is up to the machine, so a failure may take a few runs to recur.
func TestSoak(t *testing.T) {
	t.Parallel()
	for seed := *first; seed < *first+*seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			play(t, seed)
		})
	}
}

// A history is one seed's cluster, and what has happened to it.
type history struct {
	t     *testing.T
	bed   *testbed.Bed
	began time.Time
	dice  *rand.Rand

	// checkout is the one in use, other the colleague's, and copies are older ones.
	*checkout
	other  *checkout
	copies []*checkout
	// pulled are the generations for which the operator has pulled.
	pulled map[generation]bool
	// phase is the rotation's, as `certs list` gives it.
	phase string
	// store is the section backups once there is a store, and backups are the snapshots.
	store   string
	backups []string
	// said is the output of the last command.
	said string

	faults
	repairs
	clients *clients
	ledger  *ledger
	roll    *roll
	changes changes
	// restores are those that came as far as their plan.
	restores []announcement
}

func play(t *testing.T, seed int) {
	h := &history{t: t, began: time.Now(), dice: dice(seed, "start"), ledger: newLedger()}
	h.roll, h.changes, h.pulled = newRoll(), changes{}, map[generation]bool{}
	h.damaged = map[*testbed.Machine][]time.Time{}
	planned := plan(seed)
	h.checkout = newCheckout(seed)
	// Registered first, so that it comes last, below the machines' journals.
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("seed %d: %s\nrepeat it with: go test ./test/day2 -run TestSoak -first %[1]d -seeds 1 -v",
				seed, strings.Join(names(planned), "; "))
		}
	})
	h.start()
	h.killer = dice(seed, "kills")
	for i, a := range planned {
		// Dice of its own keep an action's choices apart from how the earlier ones went.
		h.dice = dice(seed, fmt.Sprint(i))
		h.logf("ACTION %d: %s", i+1, a.name)
		a.do(h)
		h.checkCertificates()
		h.checkRepairs()
	}
	h.spareAgents()
	h.recover()
	h.checkReboot()
	h.checkRevokedClients()
	h.checkApply()
	h.checkBackups()
	h.checkRepairs()
	h.checkClientsHistory()
}

func (h *history) start() {
	h.bed = testbed.New(h.t, h.config())
	h.clients = newClients(h.t, h.bed.Operator, h.now)
	h.render()
	h.powerOn(h.members()...)
	// Embedded keys need no apply. Without one, nothing has recorded the cluster or its secrets, as after release 1.
	if (!h.isEmbedded || h.oneIn(2)) && !h.run(nil, []string{"etcdgen", "apply", file, "--yes", "--wait", testbed.Patience.String()}) {
		h.t.Fatal("the first apply fails")
	}
	h.bed.WaitForVoters(h.members()...)
	h.logf("%d members run etcd %s", len(h.members()), h.version())
	h.clients.start()
	h.bed.Eventually("the first write", func() error { return h.clients.write(h.members()[0], canary, canaryValue) })
	h.other = h.copyAs("bob")
}

func dice(seed int, purpose string) *rand.Rand {
	var key [32]byte
	copy(key[:], fmt.Sprint(seed, " ", purpose))
	return rand.New(rand.NewChaCha8(key))
}

// plan chooses a seed's actions. The seeds take turns at the first, so a short run has them all.
func plan(seed int) []action {
	dice := dice(seed, "plan")
	var weighted []action
	for _, a := range actions {
		weighted = append(weighted, slices.Repeat([]action{a}, a.weight)...)
	}
	planned := []action{actions[seed%len(actions)]}
	for length := 4 + dice.IntN(2); len(planned) < length; {
		next := pick(dice, weighted)
		if then := planned[len(planned)-1].then; then != "" && (len(planned) == 1 || dice.IntN(3) > 0) {
			next = actions[slices.Index(names(actions), then)]
		}
		planned = append(planned, next)
	}
	return planned
}

func names(actions []action) []string {
	var names []string
	for _, a := range actions {
		names = append(names, a.name)
	}
	return names
}

func TestTheFirstSeedsPlayEveryAction(t *testing.T) {
	var played []string
	for seed := range len(actions) {
		played = append(played, names(plan(seed))...)
		if !slices.Equal(names(plan(seed)), names(plan(seed))) {
			t.Errorf("seed %d gives different plans", seed)
		}
	}
	for _, a := range actions {
		if !slices.Contains(played, a.name) {
			t.Errorf("no history has %q", a.name)
		}
		if a.then != "" && !slices.Contains(names(actions), a.then) {
			t.Errorf("%q is followed by %q, which is no action", a.name, a.then)
		}
	}
}

func pick[T any](dice *rand.Rand, from []T) T { return from[dice.IntN(len(from))] }

func (h *history) oneIn(n int) bool { return h.dice.IntN(n) == 0 }

func (h *history) now() time.Duration { return time.Since(h.began) }

func (h *history) logf(format string, args ...any) {
	h.t.Helper()
	h.t.Logf("%.1fs %s", h.now().Seconds(), fmt.Sprintf(format, args...))
}

// require ends the history if there is an error.
func (h *history) require(what invariant, err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatalf("%.1fs VIOLATED: %s\n%v", h.now().Seconds(), what, err)
	}
}

// within repeats check until it passes or the time is over, and returns its last result.
func within(limit time.Duration, check func() error) error {
	for deadline := time.Now().Add(limit); ; time.Sleep(300 * time.Millisecond) {
		if err := check(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}
