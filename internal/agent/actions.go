package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// A board has what the agent tells others. They may ask while a round is at work.
type board struct {
	mu    sync.Mutex
	notes notes
}

type notes struct {
	log member.ActionLog
	// unsaved is true while the log has something that the disk lacks, and needs.
	unsaved            bool
	mayReboot, suspect bool
	differing          []string
	lastDifference     difference
	permits            string
}

func (b *board) update(change func(*notes)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change(&b.notes)
}

func (b *board) read() notes {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.notes
}

// notes reads the disk anew, so that a pause counts from the moment that it is written.
func (a *agent) notes() member.AgentNotes {
	own := a.board.read()
	told := member.AgentNotes{
		DiskFree: freeSpace(), LastRepair: own.log.LastRepair, Agreement: own.log.Agreement,
		Suspect: own.suspect, Differing: own.differing, KnownToDiffer: own.knownToDiffer(), Permits: own.permits,
		TakesSnapshot: a.uploader != nil && a.uploader.IsTakingSnapshot(),
	}
	if pause := readPause(); pause != nil {
		told.Paused = pause.String()
	}
	switch {
	case exists(member.HoldFile):
		told.Busy = "is on hold"
	case exists(member.UndoDir):
		told.Busy = "has an apply that has not finished"
	case own.mayReboot:
		told.Busy = "may be about to reboot"
	}
	return told
}

func readActionLog() (member.ActionLog, error) {
	text, _ := os.ReadFile(member.ActionsFile) // there is none before the first action
	return member.ParseActionLog(string(text))
}

// readActions does without a damaged log, since the other agents know of the last repair too.
func (a *agent) readActions() {
	log, err := readActionLog()
	if err != nil {
		a.journal.say("starting a new log of actions: " + err.Error())
	}
	for _, action := range log.Actions {
		a.metrics.setLastAction(action)
	}
	a.resumeDefragBackoff(log)
	a.board.update(func(n *notes) { n.log = log })
}

// storeActions is tried again in each round. No action but a repair depends on its record.
func (a *agent) storeActions(ctx context.Context) {
	own := a.board.read()
	if !own.unsaved {
		return
	}
	// An agent that is being stopped still has the time.
	_, err := askRoot(context.WithoutCancel(ctx), "actions", own.log.Text())
	a.board.update(func(n *notes) { n.unsaved = err != nil })
	a.journal.waiting(member.WaitsToRecord, err)
}

func newAction(kind member.ActionKind, target, evidence string) member.AgentAction {
	return member.AgentAction{
		At: time.Now().UTC().Truncate(time.Millisecond), Kind: kind, Member: target, By: ownName(), Evidence: oneLine(evidence),
	}
}

// recordStart leaves the metrics to [agent.record].
func (a *agent) recordStart(ctx context.Context, action member.AgentAction) {
	action.Error = member.Unfinished
	a.board.update(func(n *notes) { n.log, n.unsaved = n.log.With(action), true })
	a.storeActions(ctx)
}

// record counts an action of this agent's, and stores it for `etcdgen history` at once: the round may last minutes more.
func (a *agent) record(ctx context.Context, action member.AgentAction, err error) {
	a.noteOutcome(action, err)
	a.storeActions(ctx)
}

func (a *agent) noteOutcome(action member.AgentAction, err error) {
	if mayYetFinish(err) {
		action.Error = oneLine(member.Unfinished + ": " + problem.OneLine(err))
	} else if err != nil {
		action.Error = oneLine(problem.OneLine(err))
	}
	a.metrics.actions.WithLabelValues(string(action.Kind), result(err)).Inc()
	a.remember(action)
}

// mayYetFinish reports whether a request has only gone unanswered. Neither etcd nor root gives one up for that.
func mayYetFinish(err error) bool {
	code := status.Code(err)
	if own, ok := errors.AsType[rpctypes.EtcdError](err); ok {
		code = own.Code()
	}
	return slices.Contains([]codes.Code{codes.Canceled, codes.DeadlineExceeded, codes.Unavailable}, code) ||
		errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, errNoReply)
}

func (a *agent) remember(action member.AgentAction) {
	a.metrics.setLastAction(action)
	a.board.update(func(n *notes) { n.log, n.unsaved = n.log.With(action), true })
}

// learn copies what must outlast any one member's disk.
func (a *agent) learn(cluster member.ID, others map[string]member.AgentNotes) {
	for _, told := range others {
		r := told.LastRepair
		if r.At.After(a.board.read().log.LastRepair.At) && time.Until(r.At) < health.RepairInterval {
			a.remember(member.AgentAction{
				At: r.At, Kind: member.Repaired, Member: oneLine(r.Member), By: oneLine(r.By),
				Evidence: oneLine(r.Evidence), Error: oneLine(r.Error),
			})
		}
		if cluster != 0 && told.Agreement.Cluster == cluster {
			a.noteAgreement(told.Agreement)
		}
	}
}

// noteAgreement spares the disk one that differs from the last only in its revision.
func (a *agent) noteAgreement(agreement member.Agreement) {
	a.board.update(func(n *notes) {
		last := n.log.Agreement
		if last.Cluster == agreement.Cluster && last.RaftIndex >= agreement.RaftIndex {
			return
		}
		n.log.Agreement = agreement
		n.unsaved = n.unsaved || !slices.Equal(last.Voters, agreement.Voters) || last.Cluster != agreement.Cluster ||
			last.Hash.Compacted != agreement.Hash.Compacted || !maps.Equal(last.Snapshots, agreement.Snapshots)
	})
}

// noteSnapshots takes the voters that have received one out of the last agreement, before a restart makes their etcd forget it.
func (a *agent) noteSnapshots(ctx context.Context, v *survey) (member.SnapshotMarks, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	marks := member.SnapshotMarks{}
	for _, m := range v.Serving() {
		mark, err := v.observer.AskSnapshotMark(ctx, m.Target)
		if err != nil {
			return nil, fmt.Errorf("cannot tell whether %s has received a snapshot: %w", m.Name, err)
		}
		if mark != "" {
			marks[m.ID] = mark
		}
	}
	a.noteAgreement(a.board.read().log.Agreement.WithoutCopies(marks))
	return marks, nil
}

// noteChanges records who is no witness any more: a majority that no longer gives the hash of the last agreement, and those behind.
func (a *agent) noteChanges(ctx context.Context, v *survey, differing []string, behind ...member.ID) error {
	last := a.board.read().log.Agreement
	agreement, err := v.observer.WithoutChanged(ctx, v.Report, last, differing)
	if agreement = agreement.WithoutChanged(behind...); len(agreement.Voters) < len(last.Voters) {
		// An agent that does not answer now may have a later agreement than the last, which must not replace this one.
		for _, m := range v.Serving() {
			agreement.RaftIndex = max(agreement.RaftIndex, m.CommitIndex+1)
		}
		a.noteAgreement(agreement)
	}
	return err
}

// oneLine makes a text from a journal or from another machine fit for a record, a label and a terminal.
func oneLine(text string) string {
	const longest = 400
	runes := []rune(strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }), " "))
	return string(runes[:min(len(runes), longest)])
}
