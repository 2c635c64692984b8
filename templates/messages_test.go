package templates_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/metadata"
	"github.com/etcdgen/etcdgen/templates"
)

var (
	scriptMessage = regexp.MustCompile(`(?m)(?:\b(?:log|waiting|note|echo) |reason=)"([a-z$][^"(]*)["(]`)
	scriptValue   = regexp.MustCompile(`\$\{[^}]*\}|\$[\w*]*|waiting:|^usage:.*`)
	manualMessage = regexp.MustCompile("(?m)^\\| `([^`]+)`")
	manualValue   = regexp.MustCompile(`\b[A-Z]{4,}\b|waiting:`)
)

func TestTroubleshootingHasEveryMessageAndNoOther(t *testing.T) {
	manual, err := os.ReadFile("../docs/troubleshooting.md")
	if err != nil {
		t.Fatal(err)
	}
	member := templates.Read("scripts/etcd-member")
	metal, _ := metadata.Lookup("metal")
	scripts := member + templates.Read("scripts/etcd-disk") + templates.Read("scripts/etcd-live") + metal.Script()

	for _, c := range []struct {
		from, to, lacking string
		message, value    *regexp.Regexp
	}{
		{member, string(manual), "the manual", scriptMessage, scriptValue},
		{string(manual), scripts, "the scripts", manualMessage, manualValue},
	} {
		messages := c.message.FindAllStringSubmatch(c.from, -1)
		if len(messages) < 20 {
			t.Errorf("found only %d messages to look for in %s", len(messages), c.lacking)
		}
		for _, message := range messages {
			for _, words := range c.value.Split(message[1], -1) {
				if words = strings.Trim(words, " :;,"); !strings.Contains(c.to, words) {
					t.Errorf("%q is not in %s", words, c.lacking)
				}
			}
		}
	}
}
