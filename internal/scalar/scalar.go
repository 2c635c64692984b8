// Package scalar reads single values as people type them, and words what is wrong with one.
// The caller places that in its file.
package scalar

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// ParseBool also takes yes, no, on and off.
func ParseBool(text string) (bool, *Error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, Invalid(text, "true or false", "write true or false")
}

var wholeNumber = regexp.MustCompile(`^\+?(-?[0-9][0-9_]*)(\.0*)?$`)

// ParseWhole reads a whole number, and refuses one that could be read in two ways.
func ParseWhole(text string) (int64, *Error) {
	// Programs that write JSON or YAML give a large number an exponent.
	if f, err := strconv.ParseFloat(text, 64); err == nil && strings.ContainsAny(text, "eE") && math.Abs(f) < 1<<53 {
		text = strconv.FormatFloat(f, 'f', -1, 64)
	}
	m := wholeNumber.FindStringSubmatch(text)
	if m == nil {
		return 0, Invalid(text, "a whole number", "write digits only, with no unit")
	}
	digits := strings.ReplaceAll(m[1], "_", "")
	if len(digits) > 1 && digits[0] == '0' {
		return 0, &Error{Quote(text) + " could be octal or decimal", "drop the leading zeros"}
	}
	if m[2] == ".000" {
		return 0, &Error{Quote(text) + " could have decimals or thousands", "write digits only"}
	}
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		return 0, &Error{Quote(text) + " is too large", "use a smaller number"}
	}
	return n, nil
}

// HasControl reports whether text has a control character or a line break.
func HasControl(text string) bool {
	return strings.ContainsFunc(text,
		func(r rune) bool { return unicode.IsControl(r) || unicode.In(r, unicode.Zl, unicode.Zp) })
}

// ParseChoice takes one of the choices in any letter case.
func ParseChoice(text string, choices []string) (string, *Error) {
	if i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, text) }); i >= 0 {
		return choices[i], nil
	}
	return "", Invalid(text, "a choice here", Suggest(text, choices))
}
