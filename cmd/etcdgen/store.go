package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/etcdgen/etcdgen/internal/backup/pitr"
	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/backup/target"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// storeFlags are those of the commands that read the backups in a store.
type storeFlags struct {
	from       string
	choice     pitr.Choice
	ignoreHash bool
}

func (f *storeFlags) addFrom(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.from, "from", "", "the `URL` of the backups (default: backups.to)")
}

func (f *storeFlags) addChoice(cmd *cobra.Command, atUsage string) {
	cmd.Flags().Var(&f.choice.At, "at", atUsage)
	cmd.Flags().Var((*clusterID)(&f.choice.History), "history", "take the backups of the cluster with this ID (default: this cluster's own)")
}

func (f *storeFlags) addIgnoreHash(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.ignoreHash, "ignore-hash", false,
		"take a store's changes even if they differ from the hash of the uploader's member, as when that was corrupt")
}

func (f *storeFlags) url(c *spec.Cluster) (target.URL, error) {
	if err := c.CheckMayUseStore(); err != nil {
		return "", err
	}
	if f.from != "" {
		return parseStoreURL("--from", f.from)
	}
	if !c.UploadsBackups() {
		return "", c.Problem("backups.to", "is not set", "add it, or name a store with --from s3://bucket/prefix")
	}
	return c.Backups.To, nil
}

func parseStoreURL(flag, text string) (target.URL, error) {
	url, err := target.ParseURL(text)
	if err != nil {
		return "", usageError{fmt.Errorf("%s: %w", flag, err)}
	}
	return url, nil
}

// list needs the cluster file and the identity of store, and not its secrets.
func (f *storeFlags) list(ctx context.Context, cmd *cobra.Command, store secrets.Store) (*pitr.Catalog, error) {
	url, err := f.url(store.Cluster)
	if err != nil {
		return nil, err
	}
	catalog, err := pitr.List(ctx, store.Cluster, url, store.Identity, cmd.ErrOrStderr())
	if err == nil {
		catalog.IgnoreHash = f.ignoreHash
	}
	return catalog, err
}

// choose asks which history is meant, if there is someone to ask. The answer counts as --history.
func (f *storeFlags) choose(cmd *cobra.Command, catalog *pitr.Catalog, yes bool) (s3store.Point, error) {
	point, err := catalog.Choose(cmd.Context(), f.choice)
	ambiguous, ok := errors.AsType[pitr.AmbiguousError](err)
	if !ok || yes || !term.IsTerminal(int(os.Stdin.Fd())) {
		return point, err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "%s has the backups of several clusters:\n", catalog.URL)
	for i, h := range ambiguous.Candidates {
		fmt.Fprintf(cmd.ErrOrStderr(), "%d. %s\n", i+1, pitr.Summarize(h))
	}
	fmt.Fprint(cmd.ErrOrStderr(), "Which one? ")
	answer, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // no answer chooses none
	for i, h := range ambiguous.Candidates {
		if answer := strings.TrimSpace(answer); answer == strconv.Itoa(i+1) || answer == h.ID.String() {
			f.choice.History = h.ID
			return catalog.Choose(cmd.Context(), f.choice)
		}
	}
	return point, err
}

// interrupts include a terminal that closes, except under nohup.
func interrupts() []os.Signal {
	if signal.Ignored(syscall.SIGHUP) {
		return []os.Signal{os.Interrupt, syscall.SIGTERM}
	}
	return []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}
}

// interruptible is for work that must end in order, as by removing its temporary copies of etcd's data.
func interruptible(cmd *cobra.Command) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(cmd.Context(), interrupts()...)
}

// outliveReaders makes a write to a closed pipe an error, which would otherwise end the program before it has
// cleaned up. Unlike [signal.Ignore], it leaves the signal as it is for the programs that this one starts.
func outliveReaders() (stop func()) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGPIPE)
	return func() { signal.Stop(signals) }
}

// cleanUpOnInterrupt is for the waits that no context ends, such as a question. It ends the program.
func cleanUpOnInterrupt(cleanUp func()) (stop func()) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, interrupts()...)
	go func() {
		if _, interrupted := <-signals; interrupted {
			cleanUp()
			os.Exit(exitFailure)
		}
	}()
	return sync.OnceFunc(func() {
		signal.Stop(signals)
		close(signals)
	})
}
