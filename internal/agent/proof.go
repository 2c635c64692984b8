package agent

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/backup/etcddb"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
)

// A suspicion is a reason to examine this member's data, and is no proof.
type suspicion struct {
	// failure is how etcd fails to start, and cause what it logs. They are zero for a member whose hash differs.
	failure observed.Failure
	cause   string
}

func (s *suspicion) serves() bool { return s.failure == observed.NoFailure }

// suspect gives nil if nothing points to the data, and an error if etcd keeps failing all the same.
func suspect(ctx context.Context, self health.Answer, agents map[string]member.AgentNotes) (*suspicion, error) {
	if self.Status != nil {
		for _, told := range agents {
			if slices.Contains(told.Differing, self.Member) && !self.Status.IsLearner {
				return &suspicion{}, nil
			}
		}
		return nil, nil
	}
	if !exists(member.EtcdData) || exists(member.HoldFile) {
		return nil, nil
	}
	journal, err := askRoot(ctx, "failures", "")
	if err != nil {
		return nil, err
	}
	switch failure, cause := observed.LastFailure(journal); failure {
	case observed.CorruptDatabase, observed.CorruptLog, observed.HashMismatch, observed.Panic:
		return &suspicion{failure, oneLine(cause)}, nil
	case observed.DiskFull, observed.Crash:
		return nil, errors.New("etcd fails for a reason other than its data: " + oneLine(cause))
	default:
		return nil, nil
	}
}

// prove returns the evidence that this member's data is corrupt, and that the others' is fit to take its place.
func (a *agent) prove(ctx context.Context, v *survey, s *suspicion) (evidence string, err error) {
	ctx, cancel := context.WithTimeout(ctx, hashTimeout)
	defer cancel()
	byHash := s.serves() || s.failure == observed.HashMismatch
	if !byHash {
		if evidence, err = proveDamage(s, member.EtcdData); err != nil {
			return "", err
		}
	}
	found, err := v.observer.AgreeOnHash(ctx, v.Report)
	if err != nil {
		return "", err
	}
	if err := health.CheckOthersAgree(v.self.Name, found.Differing); err != nil {
		// The leader's agent may not compare while this can be seen.
		_ = a.noteChanges(ctx, v, found.Differing, found.Behind...) // the refusal stands anyway
		return "", err
	}
	others := fmt.Sprintf("the other %d voters agree at revision %d", len(v.Voters())-1, found.Hash.Revision)
	switch {
	case !byHash:
		return evidence + "; " + others, nil
	case s.serves() && len(found.Differing) == 0:
		return "", errors.New("its hash is that of the others now")
	}
	if err := a.checkWitnesses(ctx, v); err != nil {
		return "", err
	}
	if s.serves() {
		return "its hash differs, and " + others, nil
	}
	return "etcd does not start, since its hash differs, and " + others, awaitMismatch(ctx)
}

// proveDamage reads the files itself. etcd's words may also come from a setting, or from a lack of memory.
func proveDamage(s *suspicion, dir string) (evidence string, err error) {
	err = etcddb.CheckDatabase(dir + "/snap/db")
	// A power cut can tear the log's last record, and that is no damage unless etcd says so.
	if s.failure == observed.CorruptLog {
		logs, _ := filepath.Glob(dir + "/wal/*.wal") // the pattern is valid
		for i := 0; i < len(logs) && !errors.Is(err, etcddb.ErrDamaged); i++ {
			if logErr := etcddb.CheckLog(logs[i]); logErr != nil {
				err = logErr
			}
		}
	}
	switch {
	case errors.Is(err, etcddb.ErrDamaged):
		return fmt.Sprintf("%v; etcd says: %.150s", err, s.cause), nil
	case err != nil:
		return "", fmt.Errorf("cannot check its files: %w", err)
	}
	return "", errors.New("its files can be read, so they may not be why etcd fails: " + s.cause)
}

// checkWitnesses fails if the majority may have the damage, and this member the right data.
func (a *agent) checkWitnesses(ctx context.Context, v *survey) error {
	if _, err := a.noteSnapshots(ctx, v); err != nil {
		return err
	}
	if err := a.noteChanges(ctx, v, []string{v.self.Name}); err != nil {
		return err
	}
	return v.CheckWitnesses(v.self.Name, a.board.read().log.Agreement)
}

// awaitMismatch waits for a whole start of etcd to fail that has begun after the others were seen to
// agree. An earlier one may have met a corrupt peer. The first new failure may be of such a start.
func awaitMismatch(ctx context.Context) error {
	previous := ""
	for lines := 0; lines < 3; {
		journal, err := askRoot(ctx, "failures", "")
		if err != nil {
			return err
		}
		if failure, _ := observed.LastFailure(journal); failure != observed.HashMismatch {
			return errors.New("etcd no longer fails its hash check")
		}
		// etcd's lines have their time in them.
		if last := journal[strings.LastIndex(journal, "\n")+1:]; last != previous {
			previous, lines = last, lines+1
			continue
		}
		select {
		case <-ctx.Done():
			return errors.New("etcd has not failed its hash check again")
		case <-time.After(time.Second):
		}
	}
	return nil
}
