// Package butaneedit makes seeded random edits of a user's Butane: files, additions, modes, owners, links and units.
package butaneedit

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
)

// A Site is one version of a Butane config, which Ignition accepts.
type Site struct {
	// Shipped is a file that the system has. If it is set, edits may append to it or replace it.
	Shipped string
	// RootOnly leaves out other owners.
	RootOnly bool

	entries map[string]entry
	units   map[string]unit
}

type entry struct {
	// list is files, links or directories, and fields are the rest of it in YAML.
	list   string
	fields map[string]string
}

type unit struct {
	enabled, wantedBy, dropIn string
	masked                    bool
}

var (
	paths = []string{
		"/etc/site/a", "/etc/site/b c%", "/etc/site/dir", "/etc/site/dir/x", "/etc/site/dir/deep/y", "/var/site/log",
	}
	unitNames = []string{"site-one.service", "site-two.service"}
	// Some of these start or end with others.
	texts = []string{`alice\n`, `alice\nbob\n`, `malice\n`, `no newline`}
)

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// Edited is the site after a few more edits.
func (s Site) Edited(random *rand.Rand) Site {
	entries, units := map[string]entry{}, map[string]unit{}
	maps.Copy(entries, s.entries)
	maps.Copy(units, s.units)
	s.entries, s.units = entries, units
	for range 1 + random.IntN(4) {
		if random.IntN(5) == 0 {
			s.editUnit(random)
		} else {
			s.editEntry(random)
		}
	}
	return s
}

func (s Site) editEntry(random *rand.Rand) {
	path := pick(random, paths...)
	if s.Shipped != "" && random.IntN(4) == 0 {
		path = s.Shipped
	}
	text := pick(random, texts...)
	e, exists := s.entries[path]
	switch choice := random.IntN(8); {
	case choice == 0:
		delete(s.entries, path)
		return
	case choice < 3 && exists:
		e.fields = maps.Clone(e.fields)
	case choice < 4:
		e = entry{"files", map[string]string{"contents": `{inline: "` + text + `"}`, "overwrite": pick(random, "true", "")}}
	case choice < 6 || choice == 7 && path == s.Shipped:
		e = entry{"files", map[string]string{"append": pick(random, `[{inline: "`+text+`"}]`, `[{inline: "`+text+`"}]`, "")}}
	case choice == 6:
		e = entry{"links", map[string]string{"target": pick(random, "nowhere", "/var/tmp")}}
	default:
		e = entry{"directories", map[string]string{}}
	}
	if path == s.Shipped && (e.list == "links" || e.fields["contents"] != "") {
		e.fields["overwrite"] = "true"
	}
	if e.list != "links" {
		e.fields["mode"] = pick(random, "", "0700", "0751")
	}
	// Ignition gives a link that names no owner its target's, so links name none that is another.
	if !s.RootOnly && e.list != "links" {
		e.fields["user"], e.fields["group"] = pick(random, "", "", "{id: 232}"), pick(random, "", "", "{id: 232}")
	}
	maps.DeleteFunc(s.entries, func(other string, o entry) bool {
		return strings.HasPrefix(other, path+"/") && e.list != "directories" || strings.HasPrefix(path, other+"/") && o.list != "directories"
	})
	s.entries[path] = e
}

func (s Site) editUnit(random *rand.Rand) {
	name := pick(random, unitNames...)
	switch random.IntN(6) {
	case 0:
		delete(s.units, name)
	case 1:
		s.units[name] = unit{masked: true}
	default:
		s.units[name] = unit{
			enabled: pick(random, "true", "true", "false", ""), dropIn: pick(random, "", "1", "2"),
			wantedBy: pick(random, "multi-user.target", "multi-user.target", "multi-user.target site.target"),
		}
	}
}

// String is the Butane, without its variant and version.
func (s Site) String() string {
	var text strings.Builder
	text.WriteString("\nstorage:\n")
	for _, list := range []string{"directories", "files", "links"} {
		var items []string
		for _, path := range slices.Sorted(maps.Keys(s.entries)) {
			if e := s.entries[path]; e.list == list {
				items = append(items, flow(fmt.Sprintf("path: %q", path), e.fields))
			}
		}
		fmt.Fprintf(&text, "  %s: [%s]\n", list, strings.Join(items, ", "))
	}
	var items []string
	for _, name := range slices.Sorted(maps.Keys(s.units)) {
		u, fields := s.units[name], map[string]string{"mask": "true"}
		if !u.masked {
			fields = map[string]string{
				"enabled":  u.enabled,
				"contents": `"[Service]\nExecStart=/usr/bin/sleep infinity\n[Install]\nWantedBy=` + u.wantedBy + `"`,
			}
		}
		if u.dropIn != "" {
			fields["dropins"] = `[{name: site.conf, contents: "[Service]\nEnvironment=SITE=` + u.dropIn + `"}]`
		}
		items = append(items, flow("name: "+name, fields))
	}
	fmt.Fprintf(&text, "systemd:\n  units: [%s]\n", strings.Join(items, ", "))
	return text.String()
}

func flow(first string, fields map[string]string) string {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if fields[name] != "" {
			first += ", " + name + ": " + fields[name]
		}
	}
	return "{" + first + "}"
}

// Units says of each unit whether it runs on a machine that has booted with the site.
func (s Site) Units() map[string]bool {
	runs := map[string]bool{}
	for _, name := range unitNames {
		runs[name] = s.units[name].enabled == "true"
	}
	return runs
}

// Describe is a script that prints all that a site can change below the current directory, as root.
// /var/site is left out, since nothing tells apply that Ignition made it.
func Describe(shipped string) string {
	return fmt.Sprintf(`find etc var/site \( -path '*site*' -o -path %q \) ! -path var/site ! -name '*.wants' \
	-printf '%%p %%y %%m %%U:%%G %%l ' \( -type f -exec base64 -w0 {} \; -o -true \) -printf '\n' 2>/dev/null | LC_ALL=C sort`,
		strings.TrimPrefix(shipped, "/"))
}
