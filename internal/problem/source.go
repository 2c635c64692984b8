package problem

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// A Source is the text of an input file, from which [Format] takes excerpts.
// The zero Source gives none, so a file is only ever shown if its reader asks.
type Source struct{ text string }

// NewSource takes UTF-8 text with Unix line ends. It returns the zero Source
// for a file that holds a private key.
func NewSource(text string) Source {
	// The YAML parser counts these as line breaks, so its line numbers would point at other lines.
	const unicodeLineBreaks = "\u0085\u2028\u2029"
	if HoldsKey(text) || strings.ContainsAny(text, unicodeLineBreaks) {
		return Source{}
	}
	return Source{text}
}

// Attach returns err with s as its source, if err is a [Problem].
func (s Source) Attach(err error) error {
	if p, ok := err.(Problem); ok { //nolint:errorlint // a wrapper would be lost
		p.Pos.Source = s
		return p
	}
	return err
}

// maxExcerpt is how many characters of a long line are shown.
const maxExcerpt = 100

// excerpt returns the line at p with a marker under the column, or "" if the line must not be shown.
func (p Pos) excerpt() string {
	lines := strings.Split(p.Source.text, "\n")
	if p.Line < 1 || p.Line > len(lines) || !safeToShow(lines[:p.Line]) {
		return ""
	}
	line := []rune(lines[p.Line-1])
	column := min(max(p.Col-1, 0), len(line))
	start := max(min(column-maxExcerpt/2, len(line)-maxExcerpt), 0)
	end := min(start+maxExcerpt, len(line))
	before, after := string(line[start:column]), string(line[column:end])
	if start > 0 {
		before = "..." + before
	}
	if end < len(line) {
		after += "..."
	}
	before, after = printable(before), printable(after)
	number := strconv.Itoa(p.Line)
	return fmt.Sprintf("  %s | %s\n  %*s | %*s^\n", number, before+after, len(number), "", displayWidth(before), "")
}

// printable expands tabs, and replaces the characters that a terminal would act on or not show.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r == '\n' || unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, strings.ReplaceAll(text, "\t", "    "))
}

// displayWidth is the number of terminal columns that text takes.
func displayWidth(text string) int {
	columns := 0
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.In(r, unicode.Mn, unicode.Me):
		case kind == width.EastAsianWide, kind == width.EastAsianFullwidth:
			columns += 2
		default:
			columns++
		}
	}
	return columns
}
