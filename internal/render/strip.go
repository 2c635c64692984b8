package render

import (
	"slices"
	"strings"
)

// scriptMode is what tells a script from the other files.
const scriptMode = 0o755

// stripped is the machine without the comments, blank lines and indentation of its scripts and units.
func (m Machine) stripped() Machine {
	m.Files, m.Units = slices.Clone(m.Files), slices.Clone(m.Units)
	for i, file := range m.Files {
		if file.Mode == scriptMode {
			// Leading spaces in a script are not indentation, but part of a quoted text.
			m.Files[i].Content = strip(file.Content, "\t")
		}
	}
	for i, unit := range m.Units {
		m.Units[i].Content = strip(unit.Content, "\t ")
	}
	return m
}

func strip(source, indentation string) string {
	var text strings.Builder
	for line := range strings.Lines(source) {
		line = strings.TrimLeft(line, indentation)
		if line != "\n" && (!strings.HasPrefix(line, "#") || strings.HasPrefix(line, "#!")) {
			text.WriteString(line)
		}
	}
	return text.String()
}
