//go:build linux

package day2

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// stopMember often leaves the member out, for whatever comes next.
func stopMember(h *history) {
	const reason = "a new fan"
	m := h.anyMember()
	if !h.risky("member", "stop", file, m.Name, "--reason", reason) {
		return
	}
	h.powerOff(m)
	if h.oneIn(2) {
		h.powerOn(m)
	}
	h.keepCopy()
	h.editAccess()
	inForce := h.risky("apply", file)
	h.require(staysStopped, within(bootLimit, func() error {
		r := h.status()
		if m.IsOn() && m.ProcessWithFile(database) != nil {
			h.require(staysStopped, errors.New(m.Name+" runs"))
		}
		for _, fault := range r.Faults {
			if fault.Member == m.Name && strings.Contains(fault.Cause, reason) && !slices.Contains(fault.Command, "reset") {
				return nil
			}
		}
		return fmt.Errorf("status says %s", r)
	}))
	if h.oneIn(2) {
		h.powerOn(m)
		if h.risky("member", "start", file, m.Name) && inForce {
			h.checkAccess(h.checkout)
		}
	}
}
