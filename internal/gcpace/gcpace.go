// Package gcpace makes the garbage collector lazier, by being imported.
//
// That spares a small render every collection, a fifth of its processor time.
// It cannot wait for main: the first collection would come while cfssl's and
// etcd's packages initialise, which by their names is after this one.
package gcpace

import (
	"os"
	"runtime/debug"
)

func init() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400)
	}
}
