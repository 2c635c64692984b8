//go:build linux

package remote

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os/exec"
	"path"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// A site is the units and links of one version of a Butane.
type site struct {
	units map[string]siteUnit
	links map[string]string
}

type siteUnit struct {
	enabled, contents, dropIn string
	masked                    bool
}

var (
	// The system's presets enable on.service, tty@.service, and listed.service, which it does not ship.
	systemUnits = map[string]string{
		"on.service": "Also=on.socket", "on.socket": "Also=on.timer", "on.timer": "",
		"off.service": "Also=off.socket", "off.socket": "", "tty@.service": "DefaultInstance=1",
	}
	ownUnits  = []string{"a.service", "a.service", "b.service", "c.socket", "t@.service", "t@.service"}
	siteUnits = append([]string{"t@x.service", "on.service", "off.service", "on.timer", "off.socket", "tty@1.service"}, ownUnits...)
	siteLinks = [][2]string{
		{"one.target.wants/a.service", "../a.service"}, {"own.target.wants/a.service", member.UnitDir + "a.service"},
		{"alias-a.service", "a.service"}, {"one.target.wants/b.service", member.UnitDir + "b.service"},
		{"one.target.wants/t@x.service", "../t@.service"}, {"own.target.wants/t@y.service", "../t@.service"},
		{"one.target.wants/t@y.service", member.UnitDir + "t@.service"}, {"alias-on.service", "../../../usr/lib/systemd/system/on.service"},
	}
)

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomInstall(random *rand.Rand, name string) string {
	text := "[Install]\n" + pick(random, "WantedBy=one.target\n", "WantedBy=one.target\n", "WantedBy=two.target\n", "RequiredBy=two.target\n", "")
	switch name {
	case "t@.service":
		return text + pick(random, "", "DefaultInstance=x\n", "DefaultInstance=y\n")
	case "tty@1.service": // the template's preset passes over the section of an instance
		return "[Service]\n"
	case "t@x.service", "on.timer", "off.socket":
		return text
	}
	return text + pick(random, "", "", "Alias=alias-"+name+"\n") +
		pick(random, "", "", "", "", "Also=b.service\n", "Also=c.socket\n", "Also=t@x.service\n", "Also=off.service\n", "Also=on.service\n")
}

func (s site) edited(random *rand.Rand, edits int) site {
	for {
		next := site{map[string]siteUnit{}, map[string]string{}}
		maps.Copy(next.units, s.units)
		maps.Copy(next.links, s.links)
		for range edits {
			next.edit(random)
		}
		if next.isSound() {
			return next
		}
	}
}

func (s site) edit(random *rand.Rand) {
	name, link := pick(random, siteUnits...), pick(random, siteLinks...)
	u, exists := s.units[name]
	if !exists {
		u.enabled = pick(random, "true", "true", "")
	}
	hasFile := slices.Contains(ownUnits, name)
	switch choice := random.IntN(12); {
	case choice < 2 && s.links[link[0]] != "":
		delete(s.links, link[0])
		return
	case choice < 2:
		s.links[link[0]] = link[1]
		return
	case choice == 2:
		delete(s.units, name)
		return
	case choice == 3:
		u = siteUnit{masked: true}
	case hasFile && (choice < 7 || u.contents == ""):
		u.masked, u.contents = false, "[Unit]\n"+randomInstall(random, name)
	case choice < 9:
		u.dropIn = pick(random, "", "[Unit]\n", randomInstall(random, name))
	default:
		u.masked, u.enabled = false, pick(random, "true", "true", "false", "")
	}
	s.units[name] = u
}

// isSound is false for a site that contradicts itself, or names a unit that it does not have.
func (s site) isSound() bool {
	isUsable := func(name string) bool {
		u, file := s.units[name], s.units[strings.NewReplacer("@x", "@", "@y", "@").Replace(name)]
		return u.enabled != "false" && file.enabled != "false" && !u.masked && !file.masked && (file.contents != "" || systemUnits[name] != "")
	}
	for link, target := range s.links {
		if !isUsable(path.Base(target)) || strings.Contains(link, "/") && !isUsable(path.Base(link)) {
			return false
		}
	}
	for name, u := range s.units {
		for line := range strings.FieldsSeq(u.contents + u.dropIn) {
			if also, ok := strings.CutPrefix(line, "Also="); ok && (also == name || !isUsable(also)) ||
				line == "DefaultInstance=x" && !isUsable("t@x.service") {
				return false
			}
		}
	}
	// The first boot enables these all the same.
	if s.units["tty@1.service"].enabled == "false" || s.units["on.timer"].enabled == "false" && isUsable("on.service") ||
		s.units["off.socket"].enabled == "false" && isUsable("off.service") {
		return false
	}
	return s.units["t@x.service"].enabled != "true" || isUsable("t@x.service")
}

func (s site) String() string {
	var text strings.Builder
	text.WriteString("storage:\n  links:\n")
	for _, link := range slices.Sorted(maps.Keys(s.links)) {
		fmt.Fprintf(&text, "  - {path: %s, target: %s}\n", member.UnitDir+link, s.links[link])
	}
	text.WriteString("systemd:\n  units:\n")
	for _, name := range slices.Sorted(maps.Keys(s.units)) {
		u := s.units[name]
		fmt.Fprintf(&text, "  - {name: %s", name)
		if u.masked {
			text.WriteString(", mask: true")
		}
		if u.enabled != "" {
			text.WriteString(", enabled: " + u.enabled)
		}
		if u.contents != "" {
			fmt.Fprintf(&text, ", contents: %q", u.contents)
		}
		if u.dropIn != "" {
			fmt.Fprintf(&text, ", dropins: [{name: site.conf, contents: %q}]", u.dropIn)
		}
		text.WriteString("}\n")
	}
	return text.String()
}

// boot does what Ignition does with the site, and then systemd at the first boot.
func (m *machine) boot(s site, systemctl string) {
	const shipped, presets = "/usr/lib/systemd/system/", "/etc/systemd/system-preset/20-ignition.preset"
	for name, line := range systemUnits {
		m.write(shipped+name, "[Install]\nWantedBy=one.target\n"+line+"\n")
	}
	m.write("/usr/lib/systemd/system-preset/90-system.preset", "enable on.service\nenable tty@.service\nenable listed.service\ndisable *\n")
	m.write(member.UnitDir+"other.service", "[Unit]\n")
	run := func(args ...string) error {
		return exec.Command(systemctl, append([]string{"--root", m.root}, args...)...).Run()
	}
	// The image has the links of its presets.
	must.Succeed(m.t, run("preset-all", "--preset-mode=enable-only"))
	for name := range systemUnits {
		if s.units[name].enabled == "false" {
			must.Succeed(m.t, run("disable", name))
		}
	}
	for link, target := range s.links {
		m.link(link, target)
	}
	var preset []string
	for name, u := range s.units {
		if u.dropIn != "" {
			m.write(member.UnitDir+name+".d/site.conf", u.dropIn)
		}
		if u.masked {
			m.link(name, "/dev/null")
		} else if u.contents != "" {
			m.write(member.UnitDir+name, u.contents)
		}
		if verb := map[string]string{"true": "enable ", "false": "disable "}[u.enabled]; verb != "" {
			preset = append(preset, verb+name+"\n")
		}
	}
	m.write(presets, strings.Join(preset, ""))
	must.Succeed(m.t, exec.Command("chmod", "-R", "u=rwX,go=rX", m.root).Run())
	// It does the rest, and then reports a masked default instance.
	if err := run("preset-all", "--preset-mode=enable-only"); !s.units["tty@1.service"].masked {
		must.Succeed(m.t, err)
	}
	for _, instance := range []string{"t@x.service", "tty@1.service"} {
		if u := s.units[instance]; u.enabled == "true" {
			must.Succeed(m.t, run("enable", instance))
		}
	}
}
