package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/ops/etcdctl"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
)

func newEtcdctlCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "etcdctl FILE -- ARGUMENT...",
		Short: "Run etcdctl against the cluster, by any route",
		Long: `Etcdctl runs the etcdctl in PATH against the cluster, as the admin or as the
client of --credentials, and exits with its code. etcdgen makes the connections,
so --cluster also works through a jump host, and no key is written anywhere.`,
		Example: "  etcdgen etcdctl -- endpoint health --cluster\n  etcdgen etcdctl cluster.yaml --via ssh -- get --prefix /app/",
		Args:    takesBeforeDash("FILE"),
	}
	c := clusterCmdOf(a, cmd, 15*time.Second, "how long etcdctl waits for a connection, and for a short command")
	c.takesPasswords = true
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		arguments := etcdctl.Arguments(afterDash(cmd))
		if len(arguments) == 0 {
			return usageError{errors.New("give etcdctl's arguments after --, as in `etcdgen etcdctl -- member list`")}
		}
		if err := arguments.Check(); err != nil {
			return err
		}
		store, s, err := c.open(args[0])
		if err != nil {
			return err
		}
		f, err := fleet.Reach(cmd.Context(), store, s, c.options)
		if err != nil {
			return err
		}
		defer f.Close()
		return passOn(etcdctl.Run(cmd.Context(), f, arguments))
	}
	return cmd
}

// passOn ends a command as the program that it ran has ended.
func passOn(code int, err error) error {
	if err == nil && code != 0 {
		return exitCode(code)
	}
	return err
}
