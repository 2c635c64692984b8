package butane

import (
	"path"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/member"
)

// enableAlso adds the units that the first boot enables along with this one, since its file or a drop-in
// names them with Also=. They then start, stop and roll back like those that say `enabled`.
func (d *Delivery) enableAlso(unit string) {
	for _, e := range d.Entries {
		file := Resolved(strings.TrimSuffix(path.Dir(e.Path), ".d"))
		if e.Kind != member.File || !isUnitFile(Resolved(e.Path), unit) && !isUnitFile(file, unit) {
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

func isUnitFile(file, unit string) bool {
	return file == member.UnitDir+unit || file == member.LocalUnitDir+unit
}
