// Command age-plugin-test is an age plugin that stands in for a hardware key. It wraps X25519 keys, wants
// the PIN in $TEST_PLUGIN_PIN if that is set, and adds a line to the file $TEST_PLUGIN_LOG for each decryption.
//
// With the argument "generate" it prints a new identity file.
package main

import (
	"errors"
	"fmt"
	"os"

	"filippo.io/age"
	"filippo.io/age/plugin"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

const name = "test"

func main() {
	if len(os.Args) == 2 && os.Args[1] == "generate" {
		key := must.Get(age.GenerateX25519Identity())
		fmt.Printf("# recipient: %s\n%s\n", plugin.EncodeRecipient(name, []byte(key.Recipient().String())),
			plugin.EncodeIdentity(name, []byte(key.String())))
		return
	}
	p := must.Get(plugin.New(name))
	p.HandleRecipient(func(data []byte) (age.Recipient, error) { return age.ParseX25519Recipient(string(data)) })
	p.HandleIdentity(func(data []byte) (age.Identity, error) {
		key, err := age.ParseX25519Identity(string(data))
		return guarded{p, key}, err
	})
	os.Exit(p.Main())
}

type guarded struct {
	plugin *plugin.Plugin
	key    age.Identity
}

func (g guarded) Unwrap(stanzas []*age.Stanza) ([]byte, error) {
	if log, err := os.OpenFile(os.Getenv("TEST_PLUGIN_LOG"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err == nil {
		defer log.Close()
		fmt.Fprintln(log, "decrypt")
	}
	if want := os.Getenv("TEST_PLUGIN_PIN"); want != "" {
		pin, err := g.plugin.RequestValue("PIN:", true)
		if err != nil {
			return nil, err
		}
		if pin != want {
			return nil, errors.New("wrong PIN")
		}
	}
	return g.key.Unwrap(stanzas)
}
