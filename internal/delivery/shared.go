package delivery

import (
	"regexp"
	"strings"

	"github.com/etcdgen/etcdgen/internal/member"
)

// share is for a directory or an addition, which others may write to as well. So it changes them in place.
func (m Machine) share(item *Item, before *member.WrittenEntry, found member.Found) {
	w, after := *item.Wanted, item.after
	if found.Kind == member.Absent {
		if w.Kind == member.Addition {
			w.Kind, w.SHA256 = member.File, member.Hash(after.Appended)
		}
		if after.Appended != "" {
			after.Place = &member.Place{}
		}
		item.add(w.put(w.Or(defaults(w.Kind))))
		return
	}
	attributes := w.Or(m.earlier(before, w.Kind))
	if before == nil {
		before = &member.WrittenEntry{Existed: true}
	}
	after.Existed, after.Earlier = before.Existed, before.Earlier.Or(found.Attributes).Where(w.Attributes)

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
	isOurs := !before.Existed && shipped.Kind == member.Absent
	if isOurs && (found.Kind == member.Directory || found.Size == length) {
		return []member.Change{removal(before.Path)}, member.Found{}
	}
	// What others have written keeps the attributes that it was written under, unless the earlier ones are known.
	attributes := resolve(before.Earlier, shipped.Attributes).Or(found.Attributes)
	if length == 0 && found.Has(attributes) {
		return nil, found
	}
	edit := member.Change{Action: member.Edit, Entry: member.Entry{Path: before.Path, Attributes: attributes}}
	rest := member.Found{Kind: found.Kind, Size: found.Size - length, Attributes: attributes}
	if length > 0 {
		edit.Read, edit.Offset, edit.Length = member.Text(""), offset, length
		rest.Text = found.Text[:offset] + found.Text[offset+length:]
	}
	return []member.Change{edit}, rest
}

var homes = regexp.MustCompile(`^(/root|/var/roothome|(/var)?/home/[^/]+)(/\.ssh(/authorized_keys\.d)?)?$`)

// earlier are the attributes that an entry has changed, as they would be without it.
func (m Machine) earlier(written *member.WrittenEntry, kind member.EntryKind) member.Attributes {
	if written == nil {
		return member.Attributes{}
	}
	// Ignition makes the home directories before the user's entries, with other owners and modes than its defaults.
	if homes.MatchString(written.Path) && kind == member.Directory {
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
	case place == nil && strings.Contains(text, ours):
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
