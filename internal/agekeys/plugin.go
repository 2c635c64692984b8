package agekeys

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"sync"

	"filippo.io/age"
	"filippo.io/age/plugin"

	"github.com/etcdgen/etcdgen/internal/problem"
)

// terminal is a variable so that tests can answer.
var terminal = func() *plugin.ClientUI {
	say := func(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
	return plugin.NewTerminalUI(say, say)
}

// A pluginIdentity is the line AGE-PLUGIN-NAME-1...
type pluginIdentity string

// A question is one that a plugin asks for one identity, such as for a PIN.
type question struct {
	identity pluginIdentity
	prompt   string
}

// conversations are those of this run, one at a time. age starts the plugin anew for each file, and a restore reads many.
var conversations = struct {
	sync.Mutex
	// answers have each opened a file.
	answers map[question]string
	// failures followed a question. A few more wrong PINs would lock a hardware key.
	failures map[pluginIdentity]error
}{answers: map[question]string{}, failures: map[pluginIdentity]error{}}

func (id pluginIdentity) Unwrap(stanzas []*age.Stanza) ([]byte, error) {
	conversations.Lock()
	defer conversations.Unlock()
	if err := conversations.failures[id]; err != nil {
		return nil, err
	}
	ui, given := terminal(), map[question]string{}
	ask := ui.RequestValue
	var askErr error
	ui.RequestValue = func(name, prompt string, secret bool) (string, error) {
		q := question{id, prompt}
		answer, known := conversations.answers[q]
		// A plugin that asks again has refused the answer.
		if _, refused := given[q]; refused || !known {
			answer, askErr = ask(name, prompt, secret)
		}
		given[q] = answer
		return answer, askErr
	}
	identity, err := plugin.NewIdentity(string(id), ui)
	if err != nil {
		return nil, err
	}
	key, err := identity.Unwrap(stanzas)
	if err == nil {
		maps.Copy(conversations.answers, given)
	}
	if err == nil || errors.Is(err, age.ErrIncorrectIdentity) && askErr == nil {
		return key, err
	}
	failure := explain("age-plugin-"+identity.Name(), err, askErr)
	if len(given) > 0 {
		conversations.failures[id] = failure
	}
	return nil, failure
}

func explain(program string, err, askErr error) error {
	p := problem.Problem{Msg: "cannot decrypt: " + err.Error(), Hint: "check that " + program + " can reach its key"}
	if _, missing := errors.AsType[*plugin.NotFoundError](err); missing {
		p.Msg, p.Hint = "the identity needs "+program+", which is not in PATH", "install it"
	} else if askErr != nil {
		p.Msg = program + " has a question, and no terminal answered it"
		p.Hint = "run the command on a terminal, or give this job an identity that needs no answer"
	}
	return p
}

// A pluginRecipient says what to do about a missing plugin.
type pluginRecipient struct{ *plugin.Recipient }

func (r pluginRecipient) WrapWithLabels(fileKey []byte) ([]*age.Stanza, []string, error) {
	stanzas, labels, err := r.Recipient.WrapWithLabels(fileKey)
	if _, missing := errors.AsType[*plugin.NotFoundError](err); missing {
		err = problem.New("a recipient needs age-plugin-"+r.Name()+", which is not in PATH",
			"install it; whoever writes the file needs the plugin of each recipient, but not its key")
	}
	return stanzas, labels, err
}
