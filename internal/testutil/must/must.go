// Package must ends a test at an error that is not what the test is about.
package must

import (
	"errors"
	"testing"
)

// Succeed ends the test unless every error is nil.
func Succeed(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// Get returns a call's value. It panics at an error, since Go cannot pass a
// test along with a call's two results.
func Get[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
