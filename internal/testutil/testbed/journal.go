//go:build linux

package testbed

import (
	"errors"
	"os"
	"strings"

	"github.com/etcdgen/etcdgen/internal/testutil/testbed/layout"
)

// Journal returns what the machine's units have printed since it last booted.
func (m *Machine) Journal() string {
	text, _ := os.ReadFile(m.Path(layout.Journal))
	return string(text)
}

// AllJournals is [Machine.Journal] for every boot, wipes notwithstanding.
func (m *Machine) AllJournals() string { return m.earlierBoots + m.Journal() }

func (m *Machine) archiveJournal() {
	m.t.Helper()
	m.earlierBoots = m.AllJournals() + "-- boot --\n"
	m.Remove(layout.Journal)
}

// WaitForJournal waits for a line of this boot that has all of the texts in it.
func (m *Machine) WaitForJournal(texts ...string) {
	m.t.Helper()
	m.bed.Eventually(m.Name+" to log "+strings.Join(texts, " ... "), func() error {
	lines:
		for line := range strings.Lines(m.Journal()) {
			for _, text := range texts {
				if !strings.Contains(line, text) {
					continue lines
				}
			}
			return nil
		}
		return errors.New("it has not")
	})
}

// showJournal logs what our own units logged, and etcd's last errors.
func (m *Machine) showJournal() {
	lines := strings.Split(m.AllJournals(), "\n")
	var shown []string
	for i, complaints := len(lines)-1, 0; i >= 0 && len(shown) < 80; i-- {
		line := lines[i]
		if strings.Contains(line, `{"level":"`) {
			if strings.Contains(line, `"level":"info"`) || complaints >= 8 {
				continue
			}
			complaints++
		}
		shown = append([]string{line[:min(len(line), 500)]}, shown...)
	}
	if m.member != "" {
		m.t.Logf("journal of %s:\n%s", m.Name, strings.Join(shown, "\n"))
	}
}
