package kube

import (
	"regexp"
	"strings"
	"testing"
)

func TestLongNamesStayValidAndDistinct(t *testing.T) {
	t.Parallel()
	valid, seen := regexp.MustCompile(`^[a-z]([a-z0-9-]{0,61}[a-z0-9])?$`), map[string]bool{}
	for length := 1; length <= 63; length++ {
		for _, client := range []string{"a", "b"} {
			name := objectName(strings.Repeat("0", length), client)
			if !valid.MatchString(name) || seen[name] {
				t.Errorf("%s is no name for a Service, or came twice", name)
			}
			seen[name] = true
		}
	}
}
