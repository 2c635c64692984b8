package main

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/route"
)

func clusterCommands(a *app) []*cobra.Command {
	return []*cobra.Command{newStatusCmd(a)}
}

// viaFlag gives cmd the flag --via.
func viaFlag(cmd *cobra.Command, via *route.Via) {
	*via = route.Auto
	cmd.Flags().Var(via, "via", "the way to etcd: "+strings.Join(route.Choices(), ", "))
	_ = cmd.RegisterFlagCompletionFunc("via", cobra.FixedCompletions(route.Choices(), cobra.ShellCompDirectiveNoFileComp)) // the flag exists
}

// A timeout is a flag's duration that is above zero.
type timeout time.Duration

func timeoutFlag(cmd *cobra.Command, value *time.Duration, fallback time.Duration, usage string) {
	*value = fallback
	cmd.Flags().Var((*timeout)(value), "timeout", usage)
}

func (t *timeout) String() string { return time.Duration(*t).String() }

func (*timeout) Type() string { return "DURATION" }

func (t *timeout) Set(text string) error {
	d, err := time.ParseDuration(text)
	if err != nil || d <= 0 {
		return errors.New("give a time such as 30s or 5m")
	}
	*t = timeout(d)
	return nil
}
