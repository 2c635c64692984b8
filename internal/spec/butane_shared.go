package spec

import (
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/member"
)

// FromButane divides a member's Butane. What it puts in a file that etcdgen writes too
// becomes part of etcdgen's file, so that apply keeps it when it writes that file again.
type FromButane struct {
	// Hostname is empty if the Butane sets none.
	Hostname string
	// Hosts are more lines for /etc/hosts.
	Hosts      string
	UpdateConf UpdateConf
	// KernelArguments are set for a live boot, which takes them from iPXE.
	KernelArguments []butane.KernelArgument
	// Rest is all else, for Ignition to merge.
	Rest []*butane.Snippet
	// Shared are the paths of the files that both write.
	Shared []string

	os OS
}

// Delivery is what apply does with the rest of the member's Butane.
func (m Member) Delivery() *butane.Delivery {
	delivery := m.Added.Delivery(m.FromButane.Shared)
	if m.FromButane.os == Flatcar {
		delivery.ForFlatcar()
	}
	return delivery
}

// UpdateConf is the user's part of Flatcar's update.conf.
type UpdateConf struct {
	Text     string
	Settings member.Env
	// Mode is zero if none is given.
	Mode fs.FileMode
}

// sharedFiles are those that both etcdgen and the user's Butane may write.
func (r *reader) sharedFiles() []string {
	paths := []string{member.Hostname}
	if r.Network.HostsFile {
		paths = append(paths, member.Hosts)
	}
	if r.OS == Flatcar {
		paths = append(paths, member.LocksmithConfig)
	}
	return paths
}

// divideButane fills in m.FromButane. rests keeps what is left of each snippet, so that members share it.
func (r *reader) divideButane(m *Member, rests map[*butane.Snippet]*butane.Snippet) {
	from := &m.FromButane
	from.Shared = r.sharedFiles()
	for _, path := range from.Shared {
		// A link there, or a file in a merged config, is a clash, which render reports.
		entry := m.Added.Entry(path)
		if entry == nil || entry.Target != "" || entry.Nested {
			continue
		}
		text, known := entry.Text()
		switch {
		case !known:
			r.add(entry.Problem("etcdgen writes "+path+" too, and cannot add your part without its text",
				"give it with `inline:` or `local:`, in at most 256 KiB"))
		case path == member.Hostname:
			from.Hostname = r.readHostname(*m, entry, text)
		case path == member.Hosts:
			from.Hosts = r.readHosts(text)
		default:
			from.UpdateConf = r.readUpdateConf(entry, text)
		}
	}
	if r.LiveBoot() {
		from.KernelArguments = m.Added.KernelArguments
	}
	for _, s := range m.Snippets {
		if _, ok := rests[s]; !ok {
			rests[s] = s.Without(from.Shared, r.LiveBoot())
		}
		if rest := rests[s]; rest != nil {
			// Ignition refuses to merge the same config twice.
			from.Rest = append(slices.DeleteFunc(from.Rest, rest.Equal), rest)
		}
	}
}

func (r *reader) readHostname(m Member, entry *butane.Entry, text string) string {
	lines := butane.SettingLines(text)
	if len(lines) == 0 {
		return ""
	}
	name := lines[0][0]
	if len(lines)+len(lines[0]) > 2 || !regexp.MustCompile(`^\w[\w.-]{0,63}$`).MatchString(name) {
		r.add(entry.Problem(member.Hostname+" is not one host name",
			"write one name of at most 64 letters, digits, hyphens and dots"))
		return ""
	}
	if strings.EqualFold(strings.TrimSuffix(name, "."), m.Hostname) && r.Network.Advertise == AdvertiseDNS &&
		!r.Network.HostsFile {
		r.Warnings.Add(entry.Problem("the host name is the name that "+m.Name+" advertises, so the machine resolves "+
			"it to all of its own addresses, whatever DNS says", "use a short host name"))
	}
	return name
}

// readHosts leaves out what etcdgen's own lines say already.
func (r *reader) readHosts(text string) string {
	var hosts strings.Builder
	isMember := func(name string) bool {
		return slices.ContainsFunc(r.Members, func(m Member) bool { return strings.EqualFold(name, m.Hostname) })
	}
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		line, fields := strings.TrimRight(line, "\r\n"), slices.Concat(butane.SettingLines(line)...)
		// apply moves a member's name when its address changes, so only etcdgen's line may have it.
		if slices.ContainsFunc(fields, isMember) {
			if fields = slices.DeleteFunc(fields, isMember); len(fields) < 2 {
				continue
			}
			line = strings.Join(fields, " ")
		}
		if !strings.Contains("\n"+member.LocalHosts, "\n"+strings.Join(fields, " ")+"\n") {
			hosts.WriteString(line + "\n")
		}
	}
	return hosts.String()
}

func (r *reader) readUpdateConf(entry *butane.Entry, text string) UpdateConf {
	// update_engine would take a carriage return for part of the value.
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	conf := UpdateConf{Text: text, Settings: member.Env{}, Mode: entry.Mode &^ 0o111}
	settings := member.ParseEnv(text)
	for name, value := range settings {
		// locksmithd takes the window by its older names only where the current ones are not set.
		if _, current := settings["LOCKSMITHD_"+name]; strings.HasPrefix(name, "REBOOT_WINDOW_") && !current {
			name = "LOCKSMITHD_" + name
		}
		conf.Settings[name] = strings.Trim(value, "'")
	}
	for _, own := range []struct{ name, field, value string }{
		{member.UpdateGroupVar, "updates.flatcar.group", r.Updates.Flatcar.Group},
		{member.UpdateServerVar, "updates.flatcar.server", r.Updates.Flatcar.Server},
	} {
		if value, set := conf.Settings[own.name]; set && own.value != "" && value != own.value {
			r.add(entry.Problem(own.name+" differs from "+own.field, "set it in one of the two places"))
		}
	}
	return conf
}
