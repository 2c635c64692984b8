package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/project"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// app is what the commands share.
type app struct {
	now func() time.Time

	secretsFile, identity string
}

// secretsFlags gives cmd the flags that [app.store] and [app.open] read.
func (a *app) secretsFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.secretsFile, "secrets", "",
		"the secrets `FILE` (default: secrets/<name>.yaml beside the cluster file)")
	cmd.Flags().StringVar(&a.identity, "identity", "",
		"the age or SSH key that decrypts the secrets and the backups: a `FILE`, or the key's text "+
			"(default: $"+secrets.IdentityVariable+")")
}

func (a *app) storeOf(c *spec.Cluster) secrets.Store {
	return secrets.Store{Cluster: c, File: a.secretsFile,
		Identity: cmp.Or(a.identity, os.Getenv(secrets.IdentityVariable))}
}

// store reads the cluster file, and tells where its secrets are.
func (a *app) store(file string) (secrets.Store, error) {
	c, err := a.storeOf(nil).Loader().Load(file)
	return a.storeOf(c), err
}

// open reads the cluster file and its secrets, and prints their warnings.
func (a *app) open(cmd *cobra.Command, file string) (*project.Project, error) {
	store, err := a.store(file)
	if err != nil {
		return nil, err
	}
	p, err := project.Open(store, a.now())
	if err != nil {
		return nil, err
	}
	printWarnings(cmd.ErrOrStderr(), p.Warnings)
	return p, nil
}

// openEvenIfExpired is for the commands to which expired certificates are a fault to show.
func (a *app) openEvenIfExpired(cmd *cobra.Command, file string) (secrets.Store, *secrets.Secrets, error) {
	store, err := a.store(file)
	if err != nil {
		return store, nil, err
	}
	s, err := store.Open()
	if err == nil {
		warnings, _ := s.CheckExpiry(a.now())
		printWarnings(cmd.ErrOrStderr(), warnings)
	}
	return store, s, err
}

// takes checks that a command got exactly the named arguments.
func takes(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != len(names) {
			return fmt.Errorf("%s takes %s, and got %d arguments", cmd.CommandPath(), strings.Join(names, " "), len(args))
		}
		return nil
	}
}

func printWarnings(w io.Writer, warnings problem.List) {
	for _, p := range warnings {
		fmt.Fprintln(w, "warning:", p.Error())
	}
}

func printJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// confirm asks before a change. Anything but yes, end of input included, refuses it.
func confirm(cmd *cobra.Command, yes bool, question string) error {
	if yes {
		return nil
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "%s [y/N] ", question)
	answer, err := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
	if err != nil {
		fmt.Fprintln(cmd.ErrOrStderr())
	}
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer == "y" || answer == "yes" {
		return nil
	}
	return problem.New("not confirmed; nothing was changed", "answer yes, or pass --yes")
}
