package render

import (
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/render/butane"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// The week has 84 slots of two hours: one in which a reboot may start, and one
// in which it can finish.
const (
	slotHours = 2
	slots     = 7 * 24 / slotHours
	// slotStride puts consecutive members 26 hours apart. It has no factor in common with slots.
	slotStride = 13
)

func (r *Renderer) updatesFile(m spec.Member) butane.File {
	hour := rebootSlot(r.cluster.Members, m.Name) * slotHours
	weekday, clock := time.Weekday(hour / 24).String()[:3], fmt.Sprintf("%02d:00", hour%24)
	off := r.cluster.Updates.Strategy == spec.UpdatesOff
	switch {
	case r.cluster.OS == spec.Flatcar && off:
		return plainFile(member.LocksmithConfig, "REBOOT_STRATEGY=off\n")
	case r.cluster.OS == spec.Flatcar:
		return plainFile(member.LocksmithConfig,
			fmt.Sprintf("REBOOT_STRATEGY=reboot\nLOCKSMITHD_REBOOT_WINDOW_START=\"%s %s\"\n"+
				"LOCKSMITHD_REBOOT_WINDOW_LENGTH=1h\n", weekday, clock))
	case off:
		return plainFile(member.ZincatiConfig, "[updates]\nenabled = false\n")
	}
	return plainFile(member.ZincatiConfig,
		fmt.Sprintf("[updates]\nstrategy = \"periodic\"\n[[updates.periodic.window]]\ndays = [%q]\n"+
			"start_time = %q\nlength_minutes = 60\n", weekday, clock))
}

// rebootSlot gives each member the slot that its name asks for, or the next free
// one if a member above it has that. So a member added at the end moves nobody,
// nor does one added anywhere among names that differ only in their number.
func rebootSlot(members []spec.Member, name string) int {
	var taken [slots]bool
	for _, m := range members {
		slot := preferredSlot(m.Name)
		for taken[slot] {
			slot = (slot + slotStride) % slots
		}
		if m.Name == name {
			return slot
		}
		taken[slot] = true
	}
	panic("render: no member " + name)
}

// preferredSlot counts on from the name's stem by its last number, or else its last letter.
func preferredSlot(name string) int {
	stem := strings.TrimRight(name, "0123456789")
	count, err := strconv.ParseUint(name[len(stem):], 10, 32)
	if err != nil {
		stem, count = name[:len(name)-1], uint64(name[len(name)-1])
	}
	return int((uint64(crc32.ChecksumIEEE([]byte(stem))) + count) * slotStride % slots)
}
