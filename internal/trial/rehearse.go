package trial

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/backup/etcddb"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/project"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/trial/qemu"
	"github.com/etcdgen/etcdgen/internal/writecheck"
)

const (
	// writePause follows each write, so it is the least stall.
	writePause = 50 * time.Millisecond
	// watchTime is how long the client goes on after apply, for a fault that comes late.
	watchTime = 10 * time.Second
	// answerTime is how long the members have to answer, in which a leader can be elected.
	answerTime = time.Minute
	// commandPause is between the tries of a command, which would otherwise take the processors from booting guests.
	commandPause = 2 * time.Second
)

// A Rehearsal is a change from one cluster file to another.
type Rehearsal struct {
	Options
	Old, New *spec.Cluster
	// Snapshot is one to restore first. It may be nil.
	Snapshot *etcddb.Info
	// Timeout is apply's, for each step of the change, and is for the cluster to be healthy after the reboot too.
	Timeout time.Duration
	// Keep leaves the trial running.
	Keep bool
}

// A Result is what `try rehearse --json` prints.
type Result struct {
	Cluster  string   `json:"cluster"`
	Passed   bool     `json:"passed"`
	Failures []string `json:"failures"`
	// Applied is true if apply has exited with 0.
	Applied bool `json:"applied"`
	// Writes are those that etcd acknowledged. LostWrites is nil if they could not be read back.
	Writes              int     `json:"writes"`
	LostWrites          *int    `json:"lostWrites,omitzero"`
	LongestStallSeconds float64 `json:"longestStallSeconds"`
	Healthy             bool    `json:"healthy"`
	// Plan and Status are what `apply --json` and `status --json` have printed, if they came so far.
	Plan          json.RawMessage `json:"plan,omitzero"`
	Status        json.RawMessage `json:"status,omitzero"`
	NotReproduced []Difference    `json:"notReproduced"`
}

// Check refuses what cannot be rehearsed. It is for a caller that has yet to download the snapshot.
func (r Rehearsal) Check() error {
	var problems problem.List
	alone := "try the new file by itself with " + problem.Command([]string{"etcdgen", "try", "up", r.New.File})
	for _, field := range []struct{ name, before, after string }{
		{"name", r.Old.Name, r.New.Name}, {"os", string(r.Old.OS), string(r.New.OS)}, {"platform", r.Old.Platform, r.New.Platform},
	} {
		if field.before != field.after {
			problems.Add(r.New.Problem(field.name, fmt.Sprintf("is %s in %s, and apply cannot change it", field.before, r.Old.File), alone))
		}
	}
	if r.Old.LiveBoot() && r.New.LiveBoot() && r.Old.PXE.Version != r.New.PXE.Version {
		problems.Add(r.New.Problem("pxe.version",
			fmt.Sprintf("is %s in %s, and a trial's members would reboot into that release", r.Old.PXE.Version, r.Old.File), alone))
	}
	if err := problems.Err(); err != nil {
		return err
	}
	// Its copy lacks fields, and may render where it does not. The old file may be what the change mends.
	if _, err := project.Validate(r.New, time.Now()); err != nil {
		return err
	}
	_, err := newDraft(r.Options, r.Old, r.New)
	return err
}

// Run has a result once the old cluster serves, whatever happens to it then.
func (r Rehearsal) Run(ctx context.Context) (result *Result, err error) {
	d, err := newDraft(r.Options, r.Old, r.New)
	if err == nil {
		err = d.fetch(ctx)
	}
	if err == nil {
		err = d.claim()
	}
	if err != nil {
		return nil, err
	}
	defer func() {
		if r.Keep && ctx.Err() == nil {
			d.logf("the trial stays until %s", d.Hint("down"))
		} else {
			err = errors.Join(err, d.down())
		}
	}()
	machines, err := d.start(ctx)
	if err == nil {
		err = d.found(ctx, machines)
	}
	if err == nil && r.Snapshot != nil {
		err = r.restore(ctx, d)
	}
	if err != nil {
		return nil, err
	}
	client, err := d.client()
	if err != nil {
		return nil, err
	}
	defer client.Close()
	return r.change(ctx, d, client, watchTime)
}

func (r Rehearsal) change(ctx context.Context, d *draft, client clientv3.KV, watch time.Duration) (*Result, error) {
	writer := writecheck.Start(client, writePause)
	defer writer.Stop()
	if !await(ctx, answerTime, func() bool { return writer.Acknowledged() > 0 }) {
		return nil, cmp.Or(ctx.Err(), errors.New("the cluster of "+r.Old.File+" takes no writes"))
	}
	if err := r.checkOldArchive(ctx, d.Trial); err != nil {
		return nil, err
	}

	d.logf("applying %s under a client that writes", r.New.File)
	if err := os.WriteFile(d.File(), d.copies[1].text(), 0o600); err != nil {
		return nil, err
	}
	result := &Result{Cluster: r.New.Name, NotReproduced: r.notReproduced(d)}
	var plan bytes.Buffer
	machines, applyErr := d.bootNewMembers(ctx)
	if applyErr == nil {
		applyErr = d.apply(ctx, machines, &plan, "--json", "--prune", "--wait", d.wait(), "--timeout", r.Timeout.String())
	}
	await(ctx, watch, func() bool { return false })
	before := writer.Acknowledged()
	// The first may have been sent before.
	serves := await(ctx, answerTime, func() bool { return writer.Acknowledged() >= before+2 })
	stall := max(writer.LongestStall(), writer.CurrentStall())
	writer.Stop()
	result.Writes, result.LongestStallSeconds = writer.Acknowledged(), stall.Round(time.Millisecond).Seconds()

	result.Plan, result.LostWrites = document(plan.Bytes()), countLost(ctx, writer, client)
	d.checkHealth(ctx, result, 0)
	result.judge(applyErr, serves)
	r.checkHiddenReinstalls(result)
	r.checkHiddenRefusals(result)
	if result.Passed {
		// Much of a machine's configuration is read only at boot.
		rebootErr := d.reboot(ctx, r.New.Members)
		d.checkHealth(ctx, result, r.Timeout)
		result.LostWrites = countLost(ctx, writer, client)
		result.judgeReboot(rebootErr)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return result, nil
}

// notReproduced lists what the trial lacks of either file, and of the change between them.
func (r Rehearsal) notReproduced(d *draft) []Difference {
	all := []Difference{}
	for _, difference := range slices.Concat(d.copies[0].differences, d.copies[1].differences) {
		if !slices.Contains(all, difference) {
			all = append(all, difference)
		}
	}
	if slices.ContainsFunc(r.New.Members, r.losesKey) {
		all = append(all, Difference{"sshKeys", "ssh logs in with the trial's own key, so it does not show whether yours still works"})
	}
	return all
}

// checkHiddenReinstalls finds those that the trial's apply cannot, since the copies have no pxe, and always an SSH key.
func (r Rehearsal) checkHiddenReinstalls(result *Result) {
	for _, m := range r.New.Members {
		was, err := r.Old.Member(m.Name)
		switch {
		case err != nil:
		case r.Old.LiveBoot() != r.New.LiveBoot():
			result.failReinstall(m.Name, "pxe has changed whether it boots live")
		case r.gainsFirstKey(was, m):
			result.failReinstall(m.Name, "it was installed without these sshKeys")
		}
	}
}

// countLost is nil if the writes cannot be read back.
func countLost(ctx context.Context, writer *writecheck.Writer, client clientv3.KV) (count *int) {
	await(ctx, answerTime, func() bool {
		attempt, cancel := context.WithTimeout(ctx, answerTime/2)
		defer cancel()
		lost, err := writer.Lost(attempt, client)
		if err == nil {
			count = new(len(lost))
		}
		return err == nil
	})
	return count
}

// checkHealth runs status until the cluster is healthy or the limit has passed, and keeps the last answer.
func (t *Trial) checkHealth(ctx context.Context, result *Result, limit time.Duration) {
	result.Healthy = poll(ctx, limit, commandPause, func() bool {
		var status bytes.Buffer
		err := t.run(ctx, &status, io.Discard, "status", "--json", "--timeout", answerTime.String())
		result.Status = document(status.Bytes())
		return err == nil
	})
}

// reboot restarts the members' machines together, and waits until each takes a login again.
func (d *draft) reboot(ctx context.Context, members []spec.Member) (err error) {
	boots := map[string]string{}
	for _, m := range members {
		if boots[m.Name], err = d.awaitBoot(ctx, m.Name, ""); err != nil {
			return err
		}
	}
	for _, m := range members {
		d.logf("%s: rebooting", m.Name)
		_ = d.run(ctx, io.Discard, io.Discard, "ssh", m.Name, "--", "sudo -n systemctl reboot") // it may cut its own session off
	}
	for _, m := range members {
		if _, err := d.awaitBoot(ctx, m.Name, boots[m.Name]); err != nil {
			return err
		}
	}
	return nil
}

// awaitBoot logs in until the machine is in another boot than the earlier one, and returns that boot's ID.
func (d *draft) awaitBoot(ctx context.Context, name, earlier string) (id string, err error) {
	m, fault := qemu.Machine{Name: name}, ""
	isUp := poll(ctx, d.bootLimit(), commandPause, func() bool {
		var said strings.Builder
		if d.run(ctx, &said, io.Discard, "ssh", name, "--", "cat /proc/sys/kernel/random/boot_id") == nil {
			// The login shell may print something first.
			text := strings.TrimSpace(said.String())
			id = text[strings.LastIndexByte(text, '\n')+1:]
		}
		fault = d.bootFault(m)
		return id != "" && id != earlier || fault != ""
	})
	if ctx.Err() == nil && (!isUp || fault != "") {
		return "", d.failure(m, cmp.Or(fault, "it takes no login in a new boot after "+d.wait()))
	}
	return id, ctx.Err()
}

func document(output []byte) json.RawMessage {
	if !json.Valid(output) {
		return nil
	}
	return output
}

// judge lists the failures. serves is whether the client's writes still succeeded at the end.
func (r *Result) judge(applyErr error, serves bool) {
	var plan struct {
		Reinstalls []struct {
			Member  string
			Reasons []string
		}
	}
	var status struct {
		Faults []struct{ Member, Cause string }
	}
	// A command that has failed early printed another document, or none.
	_, _ = json.Unmarshal(r.Plan, &plan), json.Unmarshal(r.Status, &status)

	r.Passed, r.Applied, r.Failures = true, applyErr == nil, []string{}
	if applyErr != nil {
		r.fail("%s", problem.OneLine(applyErr))
	}
	// apply exits with 0 for these, but the change has not been tried.
	for _, reinstall := range plan.Reinstalls {
		r.failReinstall(reinstall.Member, strings.Join(reinstall.Reasons, "; "))
	}
	if !serves {
		r.fail("the cluster no longer takes writes")
	}
	if r.LostWrites == nil {
		r.fail("the writes cannot be read back")
	} else if *r.LostWrites > 0 {
		r.fail("%d acknowledged writes are lost", *r.LostWrites)
	}
	if !r.Healthy {
		r.fail("the cluster is not healthy")
		for _, fault := range status.Faults {
			r.fail("%s: %s", cmp.Or(fault.Member, r.Cluster), fault.Cause)
		}
	}
}

// judgeReboot is for a result that had passed, and now has the health and the lost writes from after the reboot.
func (r *Result) judgeReboot(rebootErr error) {
	if r.judge(nil, true); rebootErr != nil {
		r.fail("%s", problem.OneLine(rebootErr))
	}
	for i, failure := range r.Failures {
		r.Failures[i] = "after a reboot: " + failure
	}
}

func (r *Result) fail(format string, args ...any) {
	r.Passed, r.Failures = false, append(r.Failures, fmt.Sprintf(format, args...))
}

func (r *Result) failReinstall(member, reasons string) {
	r.fail("%s needs a reinstall, which a rehearsal does not do: %s", member, reasons)
}

// client is the admin's, and has the members of every file, at the addresses and ports that each file gives them.
func (d *draft) client() (*clientv3.Client, error) {
	c, err := spec.Load(d.File())
	if err != nil {
		return nil, err
	}
	keys, err := secrets.Store{Cluster: c}.Open()
	if err != nil {
		return nil, err
	}
	observer, err := fleet.NewObserver(d.network(), keys, 10*time.Second)
	if err != nil {
		return nil, err
	}
	var targets []observed.Target
	for _, file := range d.copies {
		for _, m := range file.original.Members {
			target := observed.Target{Host: m.Name, Port: file.original.Etcd.ClientPort}
			if m.IP.IsValid() {
				target.Host = m.IP.String()
			}
			if !slices.Contains(targets, target) {
				targets = append(targets, target)
			}
		}
	}
	return observer.Balanced(targets)
}

// await reports whether the condition has come true within the limit.
func await(ctx context.Context, limit time.Duration, condition func() bool) bool {
	return poll(ctx, limit, 100*time.Millisecond, condition)
}

// poll tries the condition at least once, with a pause after each try.
func poll(ctx context.Context, limit, pause time.Duration, condition func() bool) bool {
	for deadline := time.Now().Add(limit); ctx.Err() == nil; time.Sleep(pause) {
		if met := condition(); met || !time.Now().Before(deadline) {
			return met
		}
	}
	return false
}
