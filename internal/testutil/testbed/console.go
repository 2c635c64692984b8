//go:build linux

package testbed

import (
	"fmt"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/teststore"
)

// A Console runs etcdgen on one machine of a [Bed], as a user would. It fails
// the test if a command prints a secret. Suites embed it, and add their own steps.
type Console struct {
	*Bed
	T testing.TB
	// From is the machine that etcdgen runs on.
	From *Machine
}

// Console returns a console on the operator's host.
func (b *Bed) Console() Console { return b.ConsoleOn(b.Operator) }

// ConsoleOn returns a console on any machine, such as a member or [Bed.Outsider].
func (b *Bed) ConsoleOn(m *Machine) Console { return Console{b, b.t, m} }

var shorthands = strings.NewReplacer("FILE", "cluster.yaml", "KEY", "--identity key.txt")

// Words splits a command line of etcdgen. In it, FILE stands for the cluster
// file, and KEY for the flag that names the identity of [Bed.StartStore].
func Words(line string) []string { return strings.Fields(shorthands.Replace(line)) }

// Run runs etcdgen with the [Words] of a line.
func (c Console) Run(line string) Result {
	c.T.Helper()
	result := c.From.Run("etcdgen", Words(line)...)
	c.CheckNoSecret("etcdgen "+line, result.Stdout+result.Stderr)
	return result
}

// Expect runs a line, checks its exit status and that it prints all of the
// texts, and returns all that it printed.
func (c Console) Expect(status int, line string, texts ...string) string {
	c.T.Helper()
	said, err := c.try(status, line, texts)
	if err != nil {
		c.T.Fatal(err)
	}
	c.T.Logf("etcdgen %s\n%s", line, said)
	return said
}

// Await is [Console.Expect], but repeats the command until it ends that way.
func (c Console) Await(status int, line string, texts ...string) (said string) {
	c.T.Helper()
	c.Eventually("the expected outcome", func() (err error) {
		said, err = c.try(status, line, texts)
		return err
	})
	return said
}

func (c Console) try(status int, line string, texts []string) (string, error) {
	c.T.Helper()
	result := c.Run(line)
	said := result.Stdout + result.Stderr
	if result.Status != status {
		return said, fmt.Errorf("etcdgen %s: exit status %d, want %d\n%s", line, result.Status, status, said)
	}
	if err := Lacks(said, texts...); err != nil {
		return said, fmt.Errorf("etcdgen %s: %w", line, err)
	}
	return said, nil
}

// CheckNoSecret fails the test if the text holds a private key, an age identity or the store's secret key.
func (c Console) CheckNoSecret(where, text string) {
	c.T.Helper()
	// Quoting would change the end of the store's key, but not its start.
	for _, secret := range []string{"PRIVATE KEY", "AGE-SECRET-KEY", teststore.Keys.SecretKey[:6]} {
		if strings.Contains(text, secret) {
			c.T.Fatalf("%s shows a secret", where)
		}
	}
}

// Lacks returns an error for the first of the texts that is not in said.
func Lacks(said string, texts ...string) error {
	for _, text := range texts {
		if !strings.Contains(said, text) {
			return fmt.Errorf("%q is missing from:\n%s", text, said)
		}
	}
	return nil
}
