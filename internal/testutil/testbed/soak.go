//go:build linux

package testbed

import (
	"flag"
	"testing"
)

var soak = flag.Bool("soak", false, "also run the slow tests and variants")

// OnlyInSoak skips a test that is one more variant of another, unless -soak is given.
func OnlyInSoak(t *testing.T, isExtra bool) {
	t.Helper()
	if isExtra && !*soak {
		t.Skip("it is slow, and runs with -soak, as in `make soak`")
	}
}
