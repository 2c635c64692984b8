package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/spec"
)

const defaultFile = "cluster.yaml"

// fileIsOptional is the annotation of the commands that [makeFileOptional] has changed.
const fileIsOptional = "fileIsOptional"

// makeFileOptional lets FILE be left out of each command whose usage starts with it. The
// command itself always finds it as its first argument.
func makeFileOptional(cmd *cobra.Command, hints *hintWriter) {
	for _, sub := range cmd.Commands() {
		makeFileOptional(sub, hints)
	}
	words := strings.Fields(cmd.Use)
	if len(words) < 2 || strings.TrimSuffix(words[1], "...") != "FILE" {
		return
	}
	validate, run, several := cmd.Args, cmd.RunE, words[1] != "FILE"
	check := func(args []string) error { return validate(cmd, args) }
	fits := func(args []string) bool {
		_, wrong := errors.AsType[countError](check(args))
		return !wrong
	}
	passesOn := slices.Contains(words, "--") || slices.Contains(words, "[--")
	complete := func(args []string) []string {
		if passesOn {
			args = args[:len(args)-len(afterDash(cmd))]
		}
		if len(args) > 0 && (several || startsWithFile(args, fits, passesOn)) {
			return args
		}
		return append([]string{defaultFile}, args...)
	}
	cmd.Args = func(_ *cobra.Command, args []string) error { return check(complete(args)) }
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		completed := complete(args)
		if passesOn {
			args = args[:len(args)-len(afterDash(cmd))]
		}
		if len(completed) > len(args) {
			if err := checkNoTrialBeside(); err != nil {
				return err
			}
		}
		if !several || len(completed) == 1 {
			hints.nameFile(cmd.Root(), completed[0])
		}
		return run(cmd, completed)
	}
	words[1] = "[" + words[1] + "]"
	cmd.Use, cmd.Annotations = strings.Join(words, " "), map[string]string{fileIsOptional: "true"}
}

// checkNoTrialBeside keeps a runbook or a hint that leaves FILE out from being practised on production.
func checkNoTrialBeside() error {
	names, _ := filepath.Glob("*") // the pattern is valid
	i := slices.IndexFunc(names, spec.IsTrial)
	if i < 0 {
		return nil
	}
	dir := names[i]
	return usageError{fmt.Errorf("there is a trial in %s, so name the file that you mean: %s for the trial, or your own",
		dir, filepath.Join(dir, defaultFile))}
}

// startsWithFile goes by the spelling, then by the number of arguments, and only then by what is on the disk.
func startsWithFile(args []string, fits func([]string) bool, passesOn bool) bool {
	// A slash alone does not tell, since a NAME may be client/ci.
	first, isPath := args[0], filepath.Base(args[0]) != args[0]
	info, err := os.Stat(first)
	isFile := err == nil && !info.IsDir()
	switch {
	case isPath && isFile, slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(first)):
		return true
	// A word too many is more likely for the other program, and lacks its "--".
	case !passesOn && !fits(append([]string{defaultFile}, args...)):
		return true
	}
	return fits(args) && (isPath || isFile)
}

// A countError is about the number of arguments.
type countError struct{ error }

// afterDash are the arguments for another program, of a command whose usage has "--".
func afterDash(cmd *cobra.Command) []string {
	if at := cmd.ArgsLenAtDash(); at >= 0 {
		return cmd.Flags().Args()[at:]
	}
	return nil
}

// takesBeforeDash is [takes] for such a command.
func takesBeforeDash(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) > len(names) {
			return countError{fmt.Errorf("%s takes %s, and the other program's arguments after --", cmd.CommandPath(), usageOf(names))}
		}
		return takes(names...)(cmd, args)
	}
}

// takes checks that a command got exactly the named arguments.
func takes(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < len(names):
			return countError{fmt.Errorf("%s takes %s, and %s is missing", cmd.CommandPath(), usageOf(names), names[len(args)])}
		case len(args) > len(names):
			return countError{fmt.Errorf("%s takes %s, and got %d arguments", cmd.CommandPath(), usageOf(names), len(args))}
		}
		return nil
	}
}

func usageOf(names []string) string {
	return strings.Replace(strings.Join(names, " "), "FILE", "[FILE]", 1)
}
