package yamltext

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A suspect is a common cause of syntax errors. before matches the line up to the culprit.
type suspect struct{ before, culprit, msg, hint string }

var suspects = []suspect{
	{`^[ -]*`, "\t", "a tab is used for indentation", "YAML indents with spaces only; replace the tab"},
	{`^[ -]*([\w-]+:)?`, "\u00a0", "a no-break space stands where YAML needs a plain one",
		"replace it; it comes from copying a web page"},
	{`^ *`, "```", "a Markdown code fence was copied along", "delete the lines with backticks"},
}

// syntaxError places the parser's error, which has no column and often names
// the line on which the enclosing block began.
func syntaxError(file string, text []byte, err error) error {
	line, msg := 1, err.Error()
	if m := regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`).FindStringSubmatch(msg); m != nil {
		msg = m[2]
		if n, err := strconv.Atoi(m[1]); err == nil {
			line = n
		}
	}
	lines := strings.Split(string(text), "\n")
	line = min(line, len(lines))

	candidates, near := suspects, lines[:min(line+2, len(lines))]
	if m := regexp.MustCompile(`^unknown anchor '(.{1,100})' referenced`).FindStringSubmatch(msg); m != nil {
		// This error has no line at all.
		candidates, near = []suspect{{`^[^#]*?`, "*" + m[1], "this alias names no anchor above it",
			"define the anchor with & first, or quote a value that starts with *"}}, lines
	}
	for _, s := range candidates {
		pattern := regexp.MustCompile("(" + s.before + ")" + regexp.QuoteMeta(s.culprit))
		for i := max(line-3, 0); i < len(near); i++ {
			if m := pattern.FindStringSubmatch(near[i]); m != nil {
				return errorAt(file, i+1, utf8.RuneCountInString(m[1])+1, s.msg, s.hint)
			}
		}
	}

	col := len(lines[line-1]) - len(strings.TrimLeft(lines[line-1], " ")) + 1
	if strings.Contains(msg, "exceeded max depth") {
		return errorAt(file, line, col, "the file nests too deeply", "check that this is the right file")
	}
	return errorAt(file, line, col, "not valid YAML: "+msg,
		"check the indentation, quotes and brackets here and just below")
}
