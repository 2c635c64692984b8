package scalar

import (
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/etcdgen/etcdgen/internal/problem"
)

// An Error is what is wrong with a value, before it is placed in the file.
type Error struct{ Msg, Hint string }

// NewError has the cause and the remedy.
func NewError(msg, hint string) *Error { return &Error{msg, hint} }

// Invalid says that text is not what, such as "an IP address".
func Invalid(text, what, hint string) *Error {
	return &Error{Quote(text) + " is not " + what, hint}
}

// maxShown is shorter than a line of PEM, so that a pasted key is never repeated.
const maxShown = 60

// Quote shows a user's text in a message.
func Quote(text string) string {
	if problem.HoldsKey(text) || problem.HoldsLogin(text) || len(text) > maxShown {
		return "this text of " + strconv.Itoa(len(text)) + " bytes"
	}
	return strconv.Quote(text)
}

// Printable shows a user's key as part of a field's path.
func Printable(key string) string {
	if quoted := Quote(key); quoted != `"`+key+`"` || key == "" {
		return "(" + quoted + ")"
	}
	return key
}

// Nearest finds the choice that text is most likely a misspelling of.
func Nearest(text string, choices []string) (string, bool) {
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

// Suggest names the nearest choice, or else the choices.
func Suggest(text string, choices []string) string {
	if meant, ok := Nearest(text, choices); ok {
		return "did you mean " + meant + "?"
	}
	const maxListed = 20
	if len(choices) > maxListed {
		choices = append(choices[:maxListed:maxListed], "...")
	}
	return "use one of: " + strings.Join(choices, ", ")
}
