package health

import (
	"errors"
	"fmt"

	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/problem"
)

func (a *assessment) warn(format string, args ...any) {
	a.Warnings = append(a.Warnings, fmt.Sprintf(format, args...))
}

// addWarnings adds what is no fault yet, and what could not be checked.
func (a *assessment) addWarnings() {
	if a.StaleLock != "" {
		a.warn("%s", a.StaleLock)
	}
	stale := a.staleSecrets()
	if stale != "" && !a.CannotAuthenticate {
		a.warn("%s; get the current secrets file", stale)
	}
	for _, m := range a.Where(func(m Member) bool { return m.InFile }) {
		machine := a.evidence.Machines[m.Name]
		if err := a.evidence.Unreached[m.Name]; err != nil {
			a.NotChecked = append(a.NotChecked, "the hold, record and journal of "+m.Name+": "+whyNoLogin(err))
		}
		if m.State != Voter {
			continue
		}
		switch {
		case stale != "":
		case a.hasOlderSecrets(machine):
			a.warn("%s has older secrets than this checkout; run %s", m.Name, a.Hint("apply"))
		case len(machine.Pending) > 0:
			a.warn("an apply has not finished on %s; unless it is still running, run %s", m.Name, a.Hint("apply"))
		}
		if space := machine.Diagnosis.Space; space != nil && space.Free >= fullDisk && space.Free < 2*LogSegment {
			a.warn("%s has only %s of disk space left; %s", m.Name, Size(space.Free), freeSpaceHint)
		}
	}
}

func whyNoLogin(err error) string {
	if sshErr, ok := errors.AsType[*observed.SSHError](err); ok && sshErr.ForgetHostKey() != nil {
		return sshErr.Error() + "; " + sshErr.Remedy()
	}
	return problem.OneLine(err)
}
