package spec

import (
	"hash/crc32"
	"strconv"
	"strings"
)

// The week has 84 slots of two hours: one in which a reboot may start, and one
// in which it can finish.
const (
	slotHours = 2
	slots     = 7 * 24 / slotHours
	// slotStride puts consecutive members 26 hours apart. It has no factor in common with slots.
	slotStride = 13
)

// RebootHour is the hour of the week, counted from Sunday 00:00 UTC, in which the member of that name may reboot.
//
// Each member gets the slot that its name asks for, or the next free
// one if a member above it has that. So a member added at the end moves nobody,
// nor does one added anywhere among names that differ only in their number.
func RebootHour(members []Member, name string) int {
	var taken [slots]bool
	for _, m := range members {
		slot := preferredSlot(m.Name)
		for taken[slot] {
			slot = (slot + slotStride) % slots
		}
		if m.Name == name {
			return slot * slotHours
		}
		taken[slot] = true
	}
	panic("spec: no member " + name)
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
