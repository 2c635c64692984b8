// Package envfile reads the EnvironmentFiles that etcdgen writes.
package envfile

import (
	"net/url"
	"strconv"
	"strings"
)

// Env maps variables to their values.
type Env map[string]string

var unescaper = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\$`, `$`, "\\`", "`")

// Parse skips any line that is not an assignment.
func Parse(text string) Env {
	env := Env{}
	for line := range strings.Lines(text) {
		name, value, ok := strings.Cut(strings.TrimSpace(line), "=")
		if !ok || strings.HasPrefix(name, "#") {
			continue
		}
		if len(value) > 1 && value[0] == '"' && value[len(value)-1] == '"' {
			value = unescaper.Replace(value[1 : len(value)-1])
		}
		env[name] = value
	}
	return env
}

// HostPort splits the first URL of a comma-separated list. The host is empty if there is none.
func HostPort(urls string) (host string, port int) {
	first, _, _ := strings.Cut(urls, ",")
	parsed, err := url.Parse(first)
	if err != nil {
		return "", 0
	}
	port, _ = strconv.Atoi(parsed.Port())
	return parsed.Hostname(), port
}
