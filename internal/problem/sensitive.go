package problem

import (
	"regexp"
	"slices"
	"strings"
)

var keyMarkers = []string{
	"PRIVATE KEY", "AGE-SECRET-KEY-", "AGE-PLUGIN-", "AGE ENCRYPTED FILE", "PuTTY-User-Key-File",
	"b3BlbnNzaC1rZXktdjE", // "openssh-key-v1" in base64
}

// HoldsKey reports whether text holds a private key in a well-known format.
func HoldsKey(text string) bool {
	return slices.ContainsFunc(keyMarkers, func(marker string) bool { return strings.Contains(text, marker) })
}

// safeToShow reports whether the last of the lines can be repeated in an error.
// It reads lines and not YAML nodes, because the file may not parse. In doubt it
// says no, which costs little: the error still has the line number.
//
// The patterns are compiled here so that a run without errors does not pay for them.
func safeToShow(lines []string) bool {
	var (
		// Any other line may be the rest of a value, or come from a file that is not YAML.
		entry = regexp.MustCompile(`^\s*(- |[\[{]|["']?[\pL\pN_.-]+["']?:([\s\pZ"\[{]|$))`)
		// A field with no value, or with the name of a local file.
		harmless = regexp.MustCompile(`^[\s-]*([a-zA-Z_]+:\s*(\[\]|\{\})?|local: [\w./-]+)\s*$`)
		// Fields whose values may be credentials. Short stems also catch most misspellings.
		sensitiveField = regexp.MustCompile(
			`(?i)pass|pwd|secret|seed|token|credential|auth|bearer|key|hash|header|\bcont|\binl|append|luks|kernel`)
		// A password hash, a data URL, a URL with a login or a query, or a variable's value.
		sensitiveValue = regexp.MustCompile(`\$\w+\$|\bdata:\S|://\S*[@?]|\w=\S`)
		// The start of a block scalar, or of a quoted string that continues on the next line.
		startsText = regexp.MustCompile(`(^|\s)([|>][-+\d]*\s*(#.*)?|"[^"]*|'[^']*)$`)
	)
	line := lines[len(lines)-1]
	if !entry.MatchString(line) || sensitiveValue.MatchString(line) || looksRandom(line) || HoldsLogin(line) {
		return false
	}
	hasValue := !harmless.MatchString(line)
	if hasValue && sensitiveField.MatchString(line) {
		return false
	}
	return !slices.ContainsFunc(enclosingLines(lines), func(outer string) bool {
		return startsText.MatchString(outer) || hasValue && sensitiveField.MatchString(outer)
	})
}

// looksRandom reports whether the line has a word that could be a token, a UUID, or base64 or hex data.
func looksRandom(line string) bool {
	has := func(word, class string) bool { return regexp.MustCompile(class).MatchString(word) }
	for _, word := range regexp.MustCompile(`[\w+/-]{16,}`).FindAllString(line, -1) {
		mixedCase := has(word, `[A-Z].*[A-Z].*[A-Z]`) && has(word, `[a-z]`)
		if mixedCase || has(word, `\d`) && has(word, `[[:alnum:]]{16}|[[:xdigit:]-]{32}`) {
			return true
		}
	}
	return false
}

// enclosingLines returns the lines under which the last one is nested, by indentation.
func enclosingLines(lines []string) []string {
	// A list may start in its parent's column, so a dash counts as indentation.
	indentation := func(line string) int { return len(line) - len(strings.TrimLeft(line, " -")) }
	last := lines[len(lines)-1]
	depth := indentation(last)
	if strings.HasPrefix(strings.TrimLeft(last, " "), "\t") {
		depth = len(last) + 8*strings.Count(last, "\t") // a tab has no fixed width, so assume the deepest
	}
	var enclosing []string
	for _, line := range slices.Backward(lines[:len(lines)-1]) {
		if text := strings.TrimSpace(line); text != "" && text[0] != '#' && indentation(line) < depth {
			enclosing, depth = append(enclosing, line), indentation(line)
		}
	}
	return enclosing
}

var loginPattern = regexp.MustCompile(`\S:\S+@\S`)

// HoldsLogin reports whether text has something like user:password@host. An image's digest is none.
func HoldsLogin(text string) bool {
	return loginPattern.MatchString(strings.ReplaceAll(text, "@sha256:", " "))
}
