package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/agekeys"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// app is what the commands share.
type app struct {
	now    func() time.Time
	stderr hintWriter

	secretsFile, identity string
	asJSON                bool
}

// secretsFlags gives cmd the flags that [app.store] and [clusterCmd.open] read.
func (a *app) secretsFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.secretsFile, "secrets", "",
		"the secrets `FILE` (default: secrets/<name>.yaml beside the cluster file)")
	cmd.Flags().StringVar(&a.identity, "identity", "",
		"the age or SSH key that decrypts the secrets and the backups: a `FILE`, or the key's text "+
			"(default: $"+secrets.IdentityVariable+", or what $"+secrets.IdentityCommandVariable+" prints)")
}

func (a *app) storeOf(c *spec.Cluster) secrets.Store {
	return secrets.Store{Cluster: c, File: a.secretsFile, Identity: cmp.Or(a.identity, secrets.IdentityFromEnvironment()),
		Programs: agekeys.Programs{}}
}

// store reads the cluster file, and tells where its secrets are.
func (a *app) store(file string) (secrets.Store, error) {
	c, err := a.storeOf(nil).Loader().Load(file)
	return a.storeOf(c), err
}

// onStore is a command whose first argument is a cluster file.
func (a *app) onStore(run func(*cobra.Command, secrets.Store) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		store, err := a.store(args[0])
		if err != nil {
			return err
		}
		return run(cmd, store)
	}
}

func printWarnings(w io.Writer, warnings problem.List) {
	for _, p := range warnings {
		fmt.Fprintln(w, "warning:", p.Error())
	}
}

// jsonFlag gives cmd the flag that [app.print] reads.
func (a *app) jsonFlag(cmd *cobra.Command, insteadOf string) {
	cmd.Flags().BoolVar(&a.asJSON, "json", false, "print JSON instead of "+insteadOf)
}

// print writes a command's result in the form that was asked for, and then fails unless its check has passed.
func (a *app) print(cmd *cobra.Command, value any, text string, passed bool) (err error) {
	if a.asJSON {
		err = a.stderr.printJSON(cmd.OutOrStdout(), value)
	} else {
		_, err = fmt.Fprint(cmd.OutOrStdout(), a.stderr.complete(text))
	}
	if err == nil && !passed {
		return errCheckFailed
	}
	return err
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
	if _, err := fmt.Fprintf(cmd.ErrOrStderr(), "%s [y/N] ", question); err != nil {
		return fmt.Errorf("cannot ask, so nothing was changed: %w", err)
	}
	answer, err := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
	if err != nil {
		fmt.Fprintln(cmd.ErrOrStderr())
	}
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer == "y" || answer == "yes" {
		return nil
	}
	return problem.New("not confirmed; nothing was changed", "answer yes, or pass --yes")
}
