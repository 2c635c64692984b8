// Package agekeys runs the programs that keep age keys elsewhere: plugins, and the user's identity command.
//
// A plugin asks on the terminal, each question once in a run, and fails at once where there is none.
package agekeys

import (
	"sync"

	"filippo.io/age"
	"filippo.io/age/plugin"
	"filippo.io/age/tag"

	"github.com/etcdgen/etcdgen/internal/backup/target"
)

// Programs is secrets.Programs. That package starts no process itself, since the planner imports it.
type Programs struct{}

// Recipient reads an entry of certs.encryptTo or backups.encryptTo.
func (Programs) Recipient(text string) (age.Recipient, error) {
	switch {
	case target.NeedsPlugin(text):
		r, err := plugin.NewRecipient(text, terminal())
		return pluginRecipient{r}, err
	case target.PluginOf(text) != "":
		return tag.ParseRecipient(text)
	}
	return target.ParseRecipient(text)
}

// Identity reads a line AGE-PLUGIN-NAME-1..., and does not start the plugin yet.
func (Programs) Identity(line string) (age.Identity, error) {
	_, _, err := plugin.ParseIdentity(line)
	return pluginIdentity(line), err
}

// Output is what a shell prints for the line. It runs each line once in a run.
func (Programs) Output(line string) ([]byte, error) {
	output, _ := outputs.LoadOrStore(line, sync.OnceValues(func() ([]byte, error) { return run(line) }))
	return output.(func() ([]byte, error))()
}
