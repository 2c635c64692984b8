package render

import (
	"slices"
	"strings"
)

// A form is how much of the scripts and units, as they are written, reaches a member.
type form int

const (
	commented form = iota
	// stripped has no whole-line comments, blank lines or indentation.
	stripped
	// shortened is minified, and has short names for the scripts' functions and variables.
	shortened
)

// scriptMode is what tells a script from the other files.
const scriptMode = 0o755

type scriptInForm struct {
	source string
	form   form
}

func (r *Renderer) inForm(m Machine, f form) Machine {
	if f == commented {
		return m
	}
	m.Files, m.Units = slices.Clone(m.Files), slices.Clone(m.Units)
	for i, file := range m.Files {
		if file.Mode == scriptMode {
			m.Files[i].Content = r.reduce(scriptInForm{file.Content, f})
		}
	}
	for i, unit := range m.Units {
		m.Units[i].Content = strip(unit.Content, "\t ")
	}
	return m
}

func (r *Renderer) reduce(script scriptInForm) string {
	if cached, ok := r.reduced.Load(script); ok {
		return cached.(string)
	}
	// Leading spaces in a script are not indentation, but part of a quoted text.
	text := strip(script.source, "\t")
	if script.form == shortened {
		text = shorten(text)
	}
	r.reduced.Store(script, text)
	return text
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
