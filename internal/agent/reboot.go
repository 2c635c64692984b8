package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// allowReboot returns nil if the machine may reboot now. The member then holds the lock.
func (a *agent) allowReboot(ctx context.Context, s *session) (err error) {
	heldBefore := s.holds(observed.ForReboot)
	switch {
	case !a.settings.Window.IsOpen(time.Now()):
		err = fmt.Errorf("the window %s UTC is closed", a.settings.Window)
	case exists(member.HoldFile):
		err = errors.New("this member is on hold, and would not start again")
	case exists(member.UndoDir):
		err = errors.New("an apply has not finished on this member")
	default:
		// Beside a corrupt member, etcd's check at its start keeps a sound one down.
		if err = a.checkNoDifference(ctx, s.self.ClusterID()); err == nil {
			err = a.takeTurn(ctx, s, observed.ForReboot)
		}
	}
	_, a.rebootIsPaused = errors.AsType[pauseError](err)
	if a.journal.waiting(member.WaitsToReboot, err); err != nil {
		return err
	}
	a.lastConsent, a.calledOff = time.Now(), false
	a.journal.say("the machine may reboot; this member holds the maintenance lock")
	a.board.update(func(b *notes) { b.mayReboot = true })
	if !heldBefore {
		a.record(ctx, newAction(member.Rebooted, s.self.Member, "the system has an update, and every member serves"), nil)
	}
	return nil
}

// preReboot is Zincati's request once it has staged an update. It may be repeated, and the answer may change.
func (a *agent) preReboot(ctx context.Context) error {
	a.metrics.rebootPending.Set(1)
	s, err := a.open(ctx)
	if err != nil {
		return fmt.Errorf("this member does not serve: %w", err)
	}
	defer s.close()
	return a.allowReboot(ctx, s)
}

// steadyState is Zincati's request at each of its starts. It repeats it until the lock is known to be released.
func (a *agent) steadyState(ctx context.Context) error {
	a.metrics.rebootPending.Set(0)
	a.journal.waiting(member.WaitsToReboot, nil)
	a.calledOff = true
	s, err := a.open(ctx)
	if err != nil {
		return fmt.Errorf("this member does not serve yet: %w", err)
	}
	s.close()
	return nil
}

type fleetLockRequest struct {
	ClientParams struct{ ID string } `json:"client_params"`
}

type fleetLockRefusal struct {
	Kind  string `json:"kind"`
	Value string `json:"value"`
}

// fleetLock serves one of the protocol's two requests. Only this machine can send
// one, so the lock belongs to its member, whatever ID and group the request has.
func (a *agent) fleetLock(do func(context.Context) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		refuse := func(status int, kind, why string) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			_ = json.NewEncoder(w).Encode(fleetLockRefusal{kind, why}) // the status is the answer
		}
		var request fleetLockRequest
		err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<16)).Decode(&request)
		if err != nil || request.ClientParams.ID == "" || r.Header.Get("fleet-lock-protocol") != "true" {
			refuse(http.StatusBadRequest, "invalid_request", "FleetLock needs its header, and client_params with an id")
			return
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		// A client that hangs up must not leave the work half done.
		if err := do(context.WithoutCancel(r.Context())); err != nil {
			refuse(http.StatusLocked, "not_now", problem.OneLine(err))
		}
	}
}
