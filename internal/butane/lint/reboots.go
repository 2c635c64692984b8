package lint

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/pelletier/go-toml"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/member"
)

const (
	day      = 24 * time.Hour
	fullWeek = 7 * day
)

// A window is a time of the week, from Sunday 00:00, in which a member may reboot.
type window struct {
	start, length time.Duration
	// from is the user's file that opens it, or nil if etcdgen does.
	from *butane.Entry
}

func anyTime(from *butane.Entry) []window { return []window{{0, fullWeek, from}} }

func (w window) overlaps(other window) bool {
	contains := func(w window, t time.Duration) bool { return (t-w.start+fullWeek)%fullWeek < w.length }
	return contains(w, other.start) || contains(other, w.start)
}

// checkReboots warns if the user's Butane lets two members reboot at once, or any against updates.strategy.
func (l *linter) checkReboots() {
	windows := make([][]window, len(l.Members))
	for i, m := range l.Members {
		own := window{start: time.Duration(m.RebootHour) * time.Hour, length: time.Hour}
		if l.Flatcar {
			windows[i] = l.locksmithWindows(m.Added, m.UpdateSettings, own)
		} else {
			windows[i] = l.zincatiWindows(m.Added, own)
		}
	}
	// One warning for each place, however many members it affects.
	warned := map[butane.Origin]bool{}
	for i, m := range l.Members {
		for _, w := range windows[i] {
			if w.from == nil || warned[w.from.Origin] {
				continue
			}
			cause := ""
			switch {
			case l.UpdatesOff:
				cause = "this lets members reboot for updates, although updates.strategy is off"
			case l.UpdatesLock:
				cause = "this lets members reboot for updates without the maintenance lock"
			}
			for j, other := range l.Members {
				if j != i && slices.ContainsFunc(windows[j], w.overlaps) {
					cause = fmt.Sprintf("this lets %s and %s reboot for an update at the same time, "+
						"which can cost the cluster its quorum", m.Name, other.Name)
					break
				}
			}
			if cause != "" {
				warned[w.from.Origin] = true
				l.warnings.Add(w.from.Problem(cause,
					"leave reboots to updates.strategy, or give each member a window of its own in its own butane"))
			}
		}
	}
}

// zincatiFragment is the part of one of Zincati's files that decides when it reboots.
type zincatiFragment struct {
	Updates struct {
		Enabled  *bool  `toml:"enabled"`
		Strategy string `toml:"strategy"`
		Periodic struct {
			Window []struct {
				Days    []string `toml:"days"`
				Start   string   `toml:"start_time"`
				Minutes int      `toml:"length_minutes"`
			} `toml:"window"`
		} `toml:"periodic"`
	} `toml:"updates"`
}

// zincatiWindows reads the files as Zincati does: in the order of their names, with the
// last value of each setting, and the windows of all.
func (l *linter) zincatiWindows(added *butane.Additions, own window) []window {
	if masks(added, "zincati.service") != nil {
		return nil
	}
	off := l.UpdatesOff
	enabled, strategy, windows := !off, "periodic", []window{own}
	if off {
		strategy, windows = "immediate", nil
	} else if l.UpdatesLock {
		strategy, windows = "fleet_lock", nil
	}
	var decidedBy *butane.Entry
	directory := path.Dir(member.ZincatiConfig)
	for _, entry := range added.Below(directory + "/") {
		text, known := entry.Text()
		if !known || path.Dir(entry.Path) != directory || path.Ext(entry.Path) != ".toml" {
			continue
		}
		var fragment zincatiFragment
		if toml.Unmarshal([]byte(text), &fragment) != nil {
			l.warnings.Add(entry.Problem("Zincati cannot read this file, and so would install no update",
				"correct its TOML; Zincati's documentation has the settings"))
			return nil
		}
		set, beforeOurs := fragment.Updates, entry.Path < member.ZincatiConfig
		if set.Enabled != nil && (!off || !beforeOurs) {
			enabled, decidedBy = *set.Enabled, entry
		}
		if set.Strategy != "" && (off || !beforeOurs) {
			strategy, decidedBy = set.Strategy, entry
		} else if set.Strategy != "" && set.Strategy != strategy {
			l.warnings.Add(entry.Problem("this strategy has no effect, since Zincati reads "+
				path.Base(member.ZincatiConfig)+" later", "delete it, or start the file's name with 60-"))
		}
		for _, w := range set.Periodic.Window {
			for _, weekday := range w.Days {
				windows = append(windows, windowsAt(weekday+" "+w.Start, time.Duration(w.Minutes)*time.Minute, entry)...)
			}
		}
	}
	switch {
	case enabled && strategy == "periodic":
		return windows
	case enabled && strategy == "immediate":
		return anyTime(decidedBy)
	}
	return nil // or a lock server decides
}

func (l *linter) locksmithWindows(added *butane.Additions, settings member.Env, own window) []window {
	// With the lock too, locksmithd is off.
	entry, off := added.Entry(member.LocksmithConfig), l.UpdatesOff || l.UpdatesLock
	strategy, setsStrategy := settings[member.RebootStrategyVar]
	start, setsStart := settings[member.WindowStartVar]
	lengthText, setsLength := settings[member.WindowLengthVar]
	switch {
	case masks(added, "locksmithd.service") != nil, strategy == "off", off && !setsStrategy:
		return nil
	case cmp.Or(strategy, "reboot") != "reboot":
		l.warnings.Add(entry.Problem("locksmithd can take no lock in this cluster, which has TLS and no v2 API; "+
			"without another etcd for it, the members never reboot for updates",
			"delete "+member.RebootStrategyVar+", and each member gets a window of its own"))
		return nil
	case !off && !setsStart && !setsLength:
		return []window{own}
	case start == "" && lengthText == "" && (off || setsStart && setsLength):
		return anyTime(entry)
	}
	if !off && !setsLength {
		lengthText = own.length.String()
	}
	length, err := time.ParseDuration(lengthText)
	windows := windowsAt(start, length, entry)
	if !off && !setsStart {
		windows = []window{{own.start, length, entry}}
	}
	if err != nil || len(windows) == 0 {
		l.warnings.Add(entry.Problem("locksmithd cannot read this reboot window, and so would never reboot for updates",
			`give a start such as "Thu 04:00" and a length such as 1h, or neither`))
		return nil
	}
	return windows
}

// windowsAt reads a start such as "Thu 04:00", or "04:00" for every day. It gives none for any other.
func windowsAt(start string, length time.Duration, from *butane.Entry) (windows []window) {
	fields := strings.Fields(strings.ToLower(start))
	if len(fields) == 0 {
		return nil
	}
	var hour, minute time.Duration
	if _, err := fmt.Sscanf(fields[len(fields)-1], "%d:%d", &hour, &minute); err != nil {
		return nil
	}
	for weekday := range time.Weekday(7) {
		if len(fields) == 1 || strings.HasPrefix(fields[0], strings.ToLower(weekday.String()[:3])) {
			windows = append(windows, window{time.Duration(weekday)*day + hour*time.Hour + minute*time.Minute, length, from})
		}
	}
	return windows
}

// ConfiguresReboots reports whether a member's Butane has a say in Zincati or locksmithd.
func ConfiguresReboots(added *butane.Additions) bool {
	for _, unit := range []string{"zincati.service", "locksmithd.service"} {
		if len(added.Below(member.UnitDir+unit)) > 0 || added.Sets(unit, false) {
			return true
		}
	}
	if entry := added.Entry(member.LocksmithConfig); entry != nil {
		text, _ := entry.Text() // one that cannot be read is refused later
		for name := range member.ParseEnv(text) {
			if strings.Contains(name, "REBOOT_") || strings.Contains(name, "LOCKSMITHD_") {
				return true
			}
		}
	}
	return len(added.Below("/etc/zincati/")) > 0
}
