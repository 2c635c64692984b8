// Command etcdgen renders the boot configs of an etcd cluster from one file, and
// looks after the cluster from then on.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// Exit codes.
const (
	exitFailure = 1
	exitUsage   = 2
	exitNo      = 3
)

// errNo ends a command whose answer, already printed, is no.
var errNo = errors.New("the answer is no")

// A usageError is a mistake on the command line that a command finds itself.
type usageError struct{ error }

func main() { os.Exit(run(&app{now: time.Now})) }

func run(a *app) int {
	root := newRootCmd(a)
	// Cobra's own errors, about flags and arguments, all come before a command starts.
	started := false
	markStart(root, &started)
	cmd, err := root.ExecuteContextC(context.Background())
	_, isUsage := errors.AsType[usageError](err)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errNo):
		return exitNo
	case isUsage || !started:
		fmt.Fprintf(os.Stderr, "%s\n  hint: see `%s --help`\n", strings.TrimSpace(err.Error()), cmd.CommandPath())
		return exitUsage
	}
	fmt.Fprintln(os.Stderr, err)
	return exitFailure
}

func markStart(cmd *cobra.Command, started *bool) {
	if runE := cmd.RunE; runE != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			*started = true
			return runE(cmd, args)
		}
	}
	for _, sub := range cmd.Commands() {
		markStart(sub, started)
	}
}
