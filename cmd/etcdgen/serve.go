package main

import (
	"errors"
	"net"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/output/pxe"
	"github.com/etcdgen/etcdgen/internal/secrets"
)

func newServeCmd(a *app) *cobra.Command {
	var listen, assets string
	cmd := &cobra.Command{
		Use:   "serve FILE --listen ADDR",
		Short: "Run a network boot (iPXE) server for the members",
		Long: `Serve implements matchbox's boot routes (/boot.ipxe, /ipxe, /ignition, /assets/)
straight from the cluster file. It picks up edits, keeps the last good state
while a file is invalid, and writes nothing. Anyone who reaches it can read what
it serves.`,
		Example: "  etcdgen serve cluster.yaml --listen 10.20.0.2:8080 --assets /srv/assets",
		Args:    takes("FILE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, port, err := net.SplitHostPort(listen); err != nil || port == "" {
				return usageError{errors.New("--listen needs an address and a port, such as 10.20.0.2:8080")}
			}
			server, err := pxe.New(pxe.Config{
				Read:   func() (secrets.Store, error) { return a.store(args[0]) },
				Assets: assets, Log: cmd.ErrOrStderr(), Now: a.now,
			})
			if err != nil {
				return err
			}
			ctx, stop := interruptible(cmd)
			defer stop()
			listener, err := pxe.Listen(ctx, listen)
			if err != nil {
				return err
			}
			return server.Serve(ctx, listener)
		},
	}
	cmd.Flags().StringVar(&listen, "listen", "", "the address and port (`ADDR`) to listen on (required)")
	cmd.Flags().StringVar(&assets, "assets", "", "the `DIR` with the operating system's files, served under /assets/")
	a.secretsFlags(cmd)
	return cmd
}
