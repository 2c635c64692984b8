//go:build lab

package lab

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

// What a member's journal says as it comes up.
const (
	logBooted   = "Reached target multi-user.target"
	logAddress  = "]: private address: "
	logNoKeys   = "waiting: no certificates"
	logFounding = "founding a new cluster"
	logJoining  = "joining as a learner"
	logEtcdRuns = `{"level":`
	logVoter    = "this member is a voter"
)

// journal is the current boot's. The guest streams it to a file, so reading it
// costs the guest nothing and works without a network.
func (g *guest) journal() string {
	text, _ := os.ReadFile(g.record("journal"))
	return strings.ReplaceAll(string(text), "\r", "")
}

// await waits for the journal of the current boot to hold text.
func (g *guest) await(t *testing.T, text string) {
	t.Helper()
	eventually(t, fmt.Sprintf("%s to say %q", g.name, text), func() error {
		if strings.Contains(g.journal(), text) {
			return nil
		}
		g.mustRun(t)
		return errors.New("it has not")
	})
}

// awaitStatus waits for systemctl status to show text. It shows ten lines, which
// between two attempts of a unit may all be systemd's own.
func (g *guest) awaitStatus(t *testing.T, unit, text string) {
	t.Helper()
	eventually(t, fmt.Sprintf("the status of %s to say %q", unit, text), func() error {
		if status := g.run(t, "sudo systemctl status --full "+unit+" || true"); !strings.Contains(status, text) {
			return errors.New(status)
		}
		return nil
	})
}

func (g *guest) mustNotHaveLogged(t *testing.T, texts ...string) {
	t.Helper()
	for line := range strings.Lines(g.journal()) {
		for _, text := range texts {
			if strings.Contains(line, text) {
				t.Fatalf("%s logged: %s", g.name, line)
			}
		}
	}
}

// mustKeepWaiting watches a guest for several of its rounds, in which it must not start etcd.
func (g *guest) mustKeepWaiting(t *testing.T) {
	t.Helper()
	time.Sleep(30 * time.Second)
	g.mustRun(t)
	g.mustNotHaveLogged(t, logFounding, logJoining, logEtcdRuns)
}

// lastLogError are the journal's last lines about etcd that etcd did not write itself.
func (g *guest) lastLogError() string {
	var lines []string
	for line := range strings.Lines(g.journal()) {
		if strings.Contains(line, "etcd") && !strings.Contains(line, logEtcdRuns) {
			lines = append(lines, fmt.Sprintf("%.300s", strings.TrimSpace(line)))
		}
	}
	return fmt.Sprintf("%s, boot %d:\n%s", g.name, g.boots, strings.Join(lines[max(0, len(lines)-12):], "\n"))
}

// timeline gives the guest's uptime at each stage of this boot that it has reached.
func (g *guest) timeline() string {
	journal, timeline := g.journal(), g.name+":"
	for _, stage := range []struct{ name, text string }{
		{"our first unit", "Starting etcd-metadata.service"},
		{"address", logAddress},
		{"runtime", "Started etcd-member.service"},
		{"waiting for keys", logNoKeys},
		{"founding", logFounding},
		{"joining", logJoining},
		{"etcd", logEtcdRuns},
		{"voter", logVoter},
	} {
		if before, _, found := strings.Cut(journal, stage.text); found {
			var seconds float64
			_, _ = fmt.Sscanf(before[strings.LastIndexByte(before, '\n')+1:], "[%f]", &seconds)
			timeline += fmt.Sprintf(" %s %.0f s,", stage.name, seconds)
		}
	}
	return strings.TrimSuffix(timeline, ",")
}
