package problem

import (
	"errors"
	"strings"
)

// Format returns err as a terminal shows it. Each error in a [List] or an
// [errors.Join] starts with "error:", and is followed by its source line and hint.
func Format(err error) string {
	var text strings.Builder
	for _, p := range flatten(err) {
		text.WriteString("error: " + printable(p.Summary()) + "\n" + p.Pos.excerpt())
		if p.Hint != "" {
			text.WriteString("  hint: " + printable(p.Hint) + "\n")
		}
	}
	return text.String()
}

// flatten splits err into its separate errors, and loses none of its text.
func flatten(err error) List {
	switch err := err.(type) { //nolint:errorlint // wrappers are taken apart one at a time
	case Problem:
		return List{err}
	case List:
		return err
	case interface {
		error
		Unwrap() []error
	}:
		if parts := err.Unwrap(); len(parts) > 0 && errors.Join(parts...).Error() == err.Error() {
			var all List
			for _, part := range parts {
				all = append(all, flatten(part)...)
			}
			return all
		}
	}
	text := err.Error()
	if inner := errors.Unwrap(err); inner != nil {
		if context, ok := strings.CutSuffix(text, inner.Error()); ok {
			return withContext(context, flatten(inner))
		}
		if rest, ok := strings.CutPrefix(text, inner.Error()+"\n"); ok && !strings.HasPrefix(rest, " ") {
			return append(withContext("", flatten(inner)), Problem{Msg: rest})
		}
	}
	return List{{Msg: text}}
}

// withContext returns a copy of the problems, each with a wrapper's text in front.
func withContext(context string, problems List) List {
	wrapped := make(List, len(problems))
	for i, p := range problems {
		if context != "" {
			p = Problem{Msg: context + p.Summary(), Hint: p.Hint}
		}
		wrapped[i] = p
	}
	return wrapped
}
