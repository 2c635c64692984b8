package certs

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/etcdgen/etcdgen/internal/project"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// advice says what was done, and numbers what the user is to do next.
func advice(done string, steps ...string) string {
	var text strings.Builder
	text.WriteString(done + "\n\nNext:\n")
	for i, step := range steps {
		fmt.Fprintf(&text, "  %d. %s\n", i+1, step)
	}
	return text.String()
}

func clientsDir(result *project.Result) string { return filepath.Join(result.Dir, "clients") }

// refreshUserData is a step wherever configs carry certificates.
func refreshUserData(c *spec.Cluster) []string {
	if c.Certs.Delivery != spec.Embedded {
		return nil
	}
	return []string{"Refresh any stored user-data: a machine reinstalled from it gets the earlier certificates."}
}
