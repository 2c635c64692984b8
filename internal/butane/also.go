package butane

import (
	"path"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/member"
)

// enableAlso adds the units that the first boot enables along with this one, since its file, its template or a drop-in
// names them with Also=. They then start, stop and roll back like those that say `enabled`.
func (d *Delivery) enableAlso(unit string) {
	files := d.filesOf(unit)
	for _, e := range d.Entries {
		file := Resolved(strings.TrimSuffix(path.Dir(e.Path), ".d"))
		if e.Kind != member.File || !slices.Contains(files, Resolved(e.Path)) && !slices.Contains(files, file) {
			continue
		}
		for line := range strings.Lines(e.Text()) {
			key, value, _ := strings.Cut(line, "=")
			if strings.TrimSpace(key) != "Also" {
				continue
			}
			for other := range strings.FieldsSeq(value) {
				isMask := func(e member.Entry) bool { return isUnitFile(e.Path, other) && e.IsMask() }
				// Only systemd can fill in a specifier.
				if _, named := d.Enabled[other]; !named && path.Ext(other) != "" && !strings.Contains(other, "%") &&
					!mountsSomething(other) && !slices.ContainsFunc(d.Entries, isMask) {
					d.Enabled[other] = true
					d.enableAlso(other)
				}
			}
		}
	}
}

// filesOf are the places where the file of a unit or of its template may be, with those that links there lead to.
func (d *Delivery) filesOf(unit string) (files []string) {
	for _, name := range []string{unit, TemplateOf(unit)} {
		files = append(files, member.UnitDir+name, member.LocalUnitDir+name)
	}
	for _, e := range d.Entries {
		if e.Kind == member.Link && slices.Contains(files, Resolved(e.Path)) {
			target := e.Text()
			if !path.IsAbs(target) {
				target = path.Join(path.Dir(e.Path), target)
			}
			files = append(files, Resolved(target))
		}
	}
	return files
}

// TemplateOf is the unit itself if it is no instance.
func TemplateOf(unit string) string {
	if name, _, isInstance := strings.Cut(unit, "@"); isInstance {
		return name + "@" + path.Ext(unit)
	}
	return unit
}

func isUnitFile(file, unit string) bool {
	return file == member.UnitDir+unit || file == member.LocalUnitDir+unit
}
