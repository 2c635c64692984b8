package spec

import (
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/etcdgen/etcdgen/internal/problem"
)

// A valueError is what is wrong with a value, before it is placed in the file.
type valueError struct{ msg, hint string }

// invalid says that text is not what, such as "an IP address".
func invalid(text, what, hint string) *valueError {
	return &valueError{quote(text) + " is not " + what, hint}
}

// maxShown is shorter than a line of PEM, so that a pasted key is never repeated.
const maxShown = 60

// quote shows a user's text in a message.
func quote(text string) string {
	if problem.HoldsKey(text) || problem.HoldsLogin(text) || len(text) > maxShown {
		return "this text of " + strconv.Itoa(len(text)) + " bytes"
	}
	return strconv.Quote(text)
}

// printable shows a user's key as part of a field's path.
func printable(key string) string {
	if quoted := quote(key); quoted != `"`+key+`"` || key == "" {
		return "(" + quoted + ")"
	}
	return key
}

// nearest finds the choice that text is most likely a misspelling of.
func nearest(text string, choices []string) (string, bool) {
	if len(text) > maxShown {
		return "", false
	}
	best, bestDistance := "", len(text)/3+2
	for _, choice := range choices {
		if d := levenshtein.ComputeDistance(strings.ToLower(text), strings.ToLower(choice)); d < bestDistance &&
			d < len(text) {
			best, bestDistance = choice, d
		}
	}
	return best, best != ""
}

// suggest names the nearest choice, or else the choices.
func suggest(text string, choices []string) string {
	if meant, ok := nearest(text, choices); ok {
		return "did you mean " + meant + "?"
	}
	const maxListed = 20
	if len(choices) > maxListed {
		choices = append(choices[:maxListed:maxListed], "...")
	}
	return "use one of: " + strings.Join(choices, ", ")
}
