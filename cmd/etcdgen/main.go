// Command etcdgen renders the boot configs of an etcd cluster from one file, and
// operates the running cluster.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/agent"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// Exit codes.
const (
	exitFailure     = 1
	exitUsage       = 2
	exitCheckFailed = 3
)

// errCheckFailed ends a command whose check failed, after it has printed the result.
var errCheckFailed = errors.New("check failed")

// A usageError is a mistake on the command line that a command finds itself.
type usageError struct{ error }

// An exitCode ends a command with the code of the program that it ran, which has said what there is to say.
type exitCode int

func (code exitCode) Error() string { return fmt.Sprintf("exit code %d", int(code)) }

func main() { os.Exit(run(&app{now: time.Now})) }

func run(a *app) int {
	// filepath.Abs would cancel ".." against a link in PWD, and name another file than the system opens.
	_ = os.Unsetenv("PWD") // the name is valid
	root := newRootCmd(a)
	root.SetErr(&a.stderr)
	makeFileOptional(root, &a.stderr)
	// Cobra's own errors, about flags and arguments, all come before a command starts.
	started := false
	stdout := &watchedOutput{Writer: os.Stdout}
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if wantsJSON(cmd, os.Args) {
			cmd.SetOut(stdout)
		}
		// Cobra checks flags that exclude each other only after this hook.
		err := cmd.ValidateFlagGroups()
		started = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(context.Background())
	_, isUsage := errors.AsType[usageError](err)
	passedOn, isPassedOn := errors.AsType[exitCode](err)
	code := exitFailure
	switch {
	case err == nil:
		return 0
	case isPassedOn:
		return int(passedOn)
	case errors.Is(err, errCheckFailed):
		return exitCheckFailed
	case errors.Is(err, agent.ErrReboot):
		fmt.Fprintln(os.Stderr, err)
		return member.AgentExitReboot
	case isUsage || !started:
		code, err = exitUsage, problem.New(strings.TrimSpace(err.Error()), "see `"+cmd.CommandPath()+" --help`")
	}
	fmt.Fprint(&a.stderr, problem.Format(err))
	// A second document would break a reader that expects one.
	if wantsJSON(cmd, os.Args) && !stdout.used {
		_ = a.stderr.printJSON(os.Stdout, problem.RefusalOf(err)) // stderr has it too
	}
	return code
}
