package delivery

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/etcdgen/etcdgen/internal/member"
)

// share is for a directory or an addition, which others may write to as well. So it changes them in place.
func (m Machine) share(item *Item, before *member.WrittenEntry, found member.Found) {
	w, after := *item.Wanted, item.after
	if found.Kind == member.Absent && w.Kind == member.Directory {
		item.add(w.put(w.Or(defaults(w.Kind))))
		return
	} else if found.Kind == member.Absent {
		edit := member.Change{Action: member.Edit, Entry: member.Entry{Path: w.Path, Attributes: w.Or(defaults(w.Kind))}}
		if after.Appended != "" {
			edit.Read, edit.SHA256, after.Place = w.Read, member.Hash(after.Appended), &member.Place{}
		}
		item.add(edit)
		return
	}
	attributes := w.Or(m.earlier(before, w.Kind))
	if before == nil {
		before = &member.WrittenEntry{Existed: true}
	}
	// Formats 2 to 4 do not say which attributes an entry has set. Those that the file has already are then taken to be ours.
	if before.Existed || !found.Has(w.Attributes) {
		after.Earlier = found.Attributes
	}
	after.Existed, after.Earlier = before.Existed, before.Earlier.Or(after.Earlier).Where(w.Attributes)

	edit := member.Change{Action: member.Edit, Entry: member.Entry{Path: w.Path, Attributes: attributes.Or(found.Attributes)}}
	offset, length := locate(found, *before)
	if after.Appended != "" {
		midLine := offset > 0 && found.Text[offset-1] != '\n'
		after.Place = &member.Place{Offset: offset, MidLine: midLine, Copies: len(copiesOf(after.Appended, found.Text[:offset], midLine))}
	}
	if length != len(after.Appended) || length > 0 && before.Appended != after.Appended {
		edit.Read, edit.SHA256, edit.Offset, edit.Length = w.Read, member.Hash(after.Appended), offset, length
	}
	if edit.Read != nil || !found.Has(attributes) {
		item.add(edit)
	}
}

// unshare takes our text and attributes away, and the entry itself if we made it and it holds nothing else.
func (m Machine) unshare(before member.WrittenEntry, found member.Found) ([]member.Change, member.Found) {
	if isDirectory := before.Kind == member.Directory; isDirectory && found.Kind != member.Directory || !isDirectory && found.Kind != member.File {
		return nil, found
	}
	offset, length := locate(found, before)
	shipped := m.Found[m.basePath(before)]
	// Where the earlier mode is not known, what others have written becomes no more open than it is, or than Ignition's default.
	unknown := member.Attributes{Mode: narrower(found.Mode, defaults(before.Kind).Mode)}
	attributes := resolve(before.Earlier, shipped.Or(unknown)).Or(found.Attributes)
	var changes []member.Change
	if !found.Has(attributes) {
		changes = append(changes, member.Change{Action: member.Edit, Entry: member.Entry{Path: before.Path, Attributes: attributes}})
	}
	if !before.Existed && shipped.Kind == member.Absent && (found.Kind == member.Directory || found.Size == length) {
		return append(changes, removal(before.Path)), member.Found{}
	}
	rest := member.Found{Kind: found.Kind, Size: found.Size - length, Attributes: attributes, Text: found.Text[:offset] + found.Text[offset+length:]}
	if length > 0 {
		entry := member.Entry{Path: before.Path, Attributes: attributes, Read: member.Text("")}
		changes = []member.Change{{Action: member.Edit, Entry: entry, Offset: offset, Length: length}}
	}
	return changes, rest
}

// narrower has the permissions that both modes have.
func narrower(a, b string) string {
	first, _ := strconv.ParseUint(a, 8, 32) // both are from member.Octal or stat
	second, _ := strconv.ParseUint(b, 8, 32)
	return strconv.FormatUint(first&second, 8)
}

var homes = regexp.MustCompile(`^(/root|/var/roothome|(/var)?/home/[^/]+)(/\.[^/]+(/authorized_keys\.d)?)?$`)

// earlier are the attributes that an entry has changed, as they would be without it.
func (m Machine) earlier(written *member.WrittenEntry, kind member.EntryKind) member.Attributes {
	if written == nil {
		return member.Attributes{}
	}
	// Ignition makes the home directories and their dot files before the user's entries, with other owners and modes than its defaults.
	if homes.MatchString(written.Path) {
		return resolve(written.Earlier, member.Attributes{})
	}
	return resolve(written.Earlier, m.Found[m.basePath(*written)].Or(defaults(kind)))
}

func resolve(a, shipped member.Attributes) member.Attributes {
	pick := func(value, asShipped string) string {
		if value == member.AsShipped {
			return asShipped
		}
		return value
	}
	return member.Attributes{Mode: pick(a.Mode, shipped.Mode), User: pick(a.User, shipped.User), Group: pick(a.Group, shipped.Group)}
}

// locate gives the bytes of the file that the entry has appended. If there are none, it gives the file's end.
func locate(found member.Found, written member.WrittenEntry) (offset, length int) {
	text, ours, place := found.Text, written.Appended, written.Place
	starts := copiesOf(ours, text, place != nil && place.MidLine)
	switch {
	case ours == "":
	case place != nil && place.Offset <= len(text) && strings.HasPrefix(text[place.Offset:], ours):
		return place.Offset, len(ours)
	case place != nil && place.Copies < len(starts):
		return starts[place.Copies], len(ours)
	// Ignition appended it last, though others may have written since. The file before it may have lacked its last newline.
	case place == nil && len(starts) > 0:
		return starts[len(starts)-1], len(ours)
	case place == nil && (strings.HasSuffix(text, ours) || ours[0] == '\n' && strings.Contains(text, ours)):
		return strings.LastIndex(text, ours), len(ours)
	}
	return len(text), 0
}

// copiesOf gives the offsets of a part that is not empty, at the start of a line or anywhere.
func copiesOf(part, text string, anywhere bool) (offsets []int) {
	for from := 0; part != ""; from++ {
		i := strings.Index(text[from:], part)
		if i < 0 {
			break
		}
		if from += i; anywhere || from == 0 || text[from-1] == '\n' {
			offsets = append(offsets, from)
		}
	}
	return offsets
}
