package remote

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/member"
)

// RememberUnits notes how the units are, for a rollback. It comes before their files change.
// Disabling one of them from then on spares the kept units and paths.
func (s *Session) RememberUnits(ctx context.Context, units []member.UnitChange, kept ...string) error {
	if len(units) == 0 {
		return nil
	}
	for _, unit := range units {
		request := []string{"remember_unit", unit.Name}
		if unit.Untouched {
			request = append(request, "untouched")
		}
		if err := s.do(ctx, request...); err != nil {
			return err
		}
	}
	return s.do(ctx, append([]string{"keep"}, kept...)...)
}

// DisableUnits comes before [Session.ChangeUnit], which goes by what is still enabled to tell whether a unit may stop.
func (s *Session) DisableUnits(ctx context.Context, units []member.UnitChange) error {
	for _, unit := range units {
		if unit.Enablement.MayDisable() {
			if err := s.do(ctx, "switch_unit", unit.Name, string(unit.Enablement)); err != nil {
				return err
			}
		}
	}
	return nil
}

// A UnitOutcome is what [Session.ChangeUnit] has to tell of a unit, if anything. The values are the script's words.
type UnitOutcome string

// The outcomes.
const (
	Started UnitOutcome = "started"
	// Refused is for a unit that systemd does not start or stop on request.
	Refused UnitOutcome = "refused"
)

// ChangeUnit enables or disables a remembered unit, and starts, restarts or stops it to match.
func (s *Session) ChangeUnit(ctx context.Context, unit member.UnitChange, timeout time.Duration) (UnitOutcome, error) {
	output, err := s.call(ctx, "change_unit", fmt.Sprint(timeout.Seconds()), unit.Name, string(unit.Enablement), fmt.Sprint(unit.HasQuadlet))
	// A template has a line for each instance.
	for _, outcome := range []UnitOutcome{Started, Refused} {
		if slices.Contains(strings.Split(output, "\n"), string(outcome)) {
			return outcome, err
		}
	}
	return "", err
}

// NoteDependentsOfEtcd has the commit start the units that the next stop of etcd takes along.
func (s *Session) NoteDependentsOfEtcd(ctx context.Context) error {
	return s.do(ctx, "note_dependents", "etcd-member.service")
}

// CheckUnits fails if one of the units has failed since it was started.
func (s *Session) CheckUnits(ctx context.Context, units []string) error {
	return s.do(ctx, append([]string{"check_units"}, units...)...)
}
