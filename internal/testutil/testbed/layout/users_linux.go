package layout

import (
	"os"
	"strings"
)

// OnlyRoot reports whether this is a user namespace with no user but root, as
// an unprivileged test has.
func OnlyRoot() bool {
	mapping, _ := os.ReadFile("/proc/self/uid_map")
	fields := strings.Fields(string(mapping))
	return len(fields) == 3 && fields[2] == "1"
}
