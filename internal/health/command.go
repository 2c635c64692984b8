package health

import (
	"cmp"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/problem"
)

// command is an etcdgen command line for this cluster. The name may be two words, as in "member reset".
func (r *Report) command(name string, args ...string) []string {
	return slices.Concat([]string{"etcdgen"}, strings.Fields(name), []string{cmp.Or(r.file, "FILE")}, args)
}

// RestoreHint is the command that brings a cluster back from its backups.
func (r *Report) RestoreHint() string {
	return r.Hint("restore", "--from", cmp.Or(r.backups, "SNAPSHOT"))
}

// Hint is an etcdgen command line for this cluster, as a hint shows it.
func (r *Report) Hint(name string, args ...string) string {
	return problem.Command(r.command(name, args...))
}
