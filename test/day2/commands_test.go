//go:build linux

package day2

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

// Among faults a command may wait in vain, so it gets little time. One that runs
// out of it is only one more command that failed half-way.
const faultyTimeout, adviceTimeout = "15s", "40s"

// An interruption strikes a command once a condition holds, if it still runs then.
type interruption struct {
	name string
	// when is given the number of lines that the command has printed on standard error.
	when   func(lines int) bool
	delay  time.Duration
	strike func(*os.Process)
}

// etcdgen runs a command to its end, and reports whether it succeeded.
func (h *history) etcdgen(args ...string) bool {
	h.t.Helper()
	return h.interrupted(nil, args...)
}

// risky is etcdgen, but interrupts every third command at a random moment.
func (h *history) risky(args ...string) bool {
	h.t.Helper()
	if !h.oneIn(3) {
		return h.etcdgen(args...)
	}
	after := 1 + h.dice.IntN(3)
	when := func(lines int) bool { return lines >= after }
	return h.interrupted(h.interruption(fmt.Sprint("after line ", after), when, time.Second), args...)
}

// interruption is a kill, a Ctrl-C or a member's power cut, at most the given time after a moment.
func (h *history) interruption(moment string, when func(int) bool, latest time.Duration) *interruption {
	i := &interruption{when: when, delay: time.Duration(h.dice.Int64N(int64(latest)))}
	switch victim := pick(h.dice, h.members()); h.dice.IntN(4) {
	case 0:
		i.name = "interrupted " + moment
		i.strike = func(p *os.Process) { _ = p.Signal(os.Interrupt) } // it may have ended
	case 1:
		i.name = victim.Name + " lost power " + moment
		i.strike = func(*os.Process) {
			h.powerOff(victim)
			h.powerOn(victim)
		}
	default:
		i.name = "killed " + moment
		i.strike = func(p *os.Process) { _ = p.Kill() } // it may have ended
	}
	return i
}

func (h *history) interrupted(by *interruption, args ...string) bool {
	h.t.Helper()
	return h.run(by, unattended(append([]string{"etcdgen"}, args...), faultyTimeout))
}

// unattended adds --yes and --timeout to a command line that takes them.
func unattended(argv []string, timeout string) []string {
	switch {
	case argv[0] != "etcdgen":
		return argv
	case slices.Contains([]string{"apply", "restore", "member", "defrag", "alarm", "rewind"}, argv[1]),
		slices.Contains(argv, "rotate"):
		return slices.Concat(argv, []string{"--yes", "--timeout", timeout})
	case argv[1] == "backup" && argv[2] != "verify":
		return slices.Concat(argv, []string{"--timeout", timeout})
	}
	return argv
}

// run runs a command line on the operator's host, logs it, and notes what it means for the checks.
func (h *history) run(by *interruption, argv []string) bool {
	h.t.Helper()
	var stdout, stderr output
	cmd := h.bed.Operator.Command(argv[0], argv[1:]...)
	// A killed command's ssh processes keep its output open for a moment.
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, 2*time.Second
	c := h.checkoutOf(argv)
	secrets, isApply := h.secretsOf(c), argv[1] == "apply"
	var before map[string]facts
	if isApply || isRestore(argv) {
		before = h.look()
	}
	began, clusters := h.now(), len(h.clients.served())
	must.Succeed(h.t, cmd.Start())
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()

	struck := ""
	for ; len(ended) == 0; time.Sleep(20 * time.Millisecond) {
		h.mayKillAgent()
		if by != nil && struck == "" && by.when(strings.Count(stderr.String(), "\n")) {
			time.Sleep(by.delay)
			struck = " (" + by.name + ")"
			by.strike(cmd.Process)
		}
		if h.now()-began > 2*testbed.Patience {
			_ = cmd.Process.Kill()
			h.t.Fatalf("%s does not end\n%s%s", strings.Join(argv, " "), &stdout, &stderr)
		}
	}
	said := stdout.String() + stderr.String()
	h.said = said
	h.logf("$ %s: %s after %.1fs%s\n%s", strings.Join(argv, " "), cmd.ProcessState,
		(h.now() - began).Seconds(), struck, said)
	if cmd.ProcessState.ExitCode() == 2 || strings.Contains(said, "PRIVATE KEY") {
		h.t.Fatal("the command crashed, did not understand its arguments, or printed a key")
	}
	if struck != "" {
		time.Sleep(time.Second) // the members finish the requests that they have
	}

	succeeded := cmd.ProcessState.Success()
	if isRestore(argv) {
		h.noteRestore(began, clusters, stdout.String(), succeeded)
	}
	if succeeded && slices.Contains(argv, "revoke") {
		h.roll.doom(func(holder string) bool { return slices.Contains(argv, holder) })
	}
	if h.secretsOf(c) != secrets {
		h.noteNewSecrets(c)
	}
	h.checkCertificates()
	if before != nil {
		h.roll.doom(func(holder string) bool { return !c.lists(holder) })
		h.require(nothingUndone, h.changes.note(attempt{
			by: c.name, knows: c.knows, file: c.facts(), inForce: succeeded && isApply, moved: moved(before, h.look()),
			overwrites: slices.Contains(argv, "--overwrite") && !overwriteHint.MatchString(said),
		}))
	}
	if succeeded && isApply {
		h.checkAccess(c)
	}
	return succeeded
}

// noteNewSecrets renders, since an apply that saves new keys asks for that.
func (h *history) noteNewSecrets(c *checkout) {
	if c == h.checkout {
		h.ledger.generation++
		h.render()
		return
	}
	h.bed.Operator.MustRun("etcdgen", "render", c.file())
	_, issued := h.noteCredentials(c)
	h.ledger.rendered(issued, h.ledger.trusted)
}

// isRestore is false for --cancel and --resume, which decide on no further loss.
func isRestore(argv []string) bool {
	return slices.Contains(argv, "--from") || slices.Contains(argv, "--from-member")
}

// keptRevision finds, in a restore's plan, the revision after which writes are lost.
var keptRevision = regexp.MustCompile(`every write after revision (\d+) will be lost`)

func (h *history) noteRestore(began time.Duration, clustersBefore int, plan string, succeeded bool) {
	h.t.Helper()
	match := keptRevision.FindStringSubmatch(plan)
	if match == nil {
		if succeeded && !strings.Contains(plan, "finished the earlier restore") {
			h.require(linearizable, fmt.Errorf("the restore did not say which revision it keeps"))
		}
		return
	}
	revision, err := strconv.ParseInt(match[1], 10, 64)
	must.Succeed(h.t, err)
	h.restores = append(h.restores, announcement{began, revision, strings.Contains(plan, "its log may have later writes")})
	h.restoreOver = clustersBefore
	// The new cluster gets a write at once, so that there is something to lose.
	h.writeEverywhere()
}

// writeEverywhere tries one write on each member.
func (h *history) writeEverywhere() {
	var writers sync.WaitGroup
	for _, m := range h.reachable() {
		writers.Go(func() { _ = h.clients.writeNewKey(m) }) // the clients record the outcome
	}
	writers.Wait()
}

// output can be read while a command writes it.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}
