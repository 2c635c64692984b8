package render

import (
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/butane"
)

// scriptMode is what tells a script from the other files.
const scriptMode = 0o755

// Stripped is one of our scripts or units as it is in user-data that has no room for
// it as written: without whole-line comments, blank lines and indentation.
func Stripped(source string) string {
	indentation := "\t "
	if strings.HasPrefix(source, "#!") {
		// Leading spaces in a script are not indentation, but part of a quoted text.
		indentation = "\t"
	}
	var text strings.Builder
	for line := range strings.Lines(source) {
		line = strings.TrimLeft(line, indentation)
		if line != "\n" && (!strings.HasPrefix(line, "#") || strings.HasPrefix(line, "#!")) {
			text.WriteString(line)
		}
	}
	return text.String()
}

func withStrippedPrograms(config butane.Config) butane.Config {
	config.Files, config.Units = slices.Clone(config.Files), slices.Clone(config.Units)
	for i, file := range config.Files {
		if file.Mode == scriptMode {
			config.Files[i].Content = Stripped(file.Content)
		}
	}
	for i, unit := range config.Units {
		config.Units[i].Content = Stripped(unit.Content)
	}
	return config
}
