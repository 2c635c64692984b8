package main

import (
	"errors"
	"fmt"
	"net"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/download"
	"github.com/etcdgen/etcdgen/internal/output/pxe"
	"github.com/etcdgen/etcdgen/internal/output/pxe/dhcp"
	"github.com/etcdgen/etcdgen/internal/secrets"
)

type serveFlags struct {
	listen, assets, dhcp, mirror, signingKey string
	download, discover                       bool
}

func newServeCmd(a *app) *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve FILE",
		Short: "Run a network boot server for the members",
		Long: `Serve boots the members from the network, straight from the cluster file, and
shows how far each has come. It picks up edits, and keeps the last good state
while a file is invalid. Anyone who reaches it can read what it serves. Unless
the keys are embedded, it needs cluster.lock but not the secrets file.

By itself it answers matchbox's routes (/boot.ipxe, /ipxe, /ignition, /assets/).
With --dhcp it also answers DHCP and TFTP, for the MACs in the file and on the
interface of pxe.url alone.

--discover catches any machine that boots from that network, whoever owns it.
It boots the machine into memory, writes to no disk, and prints a block of
members to put into the file.`,
		Example: `  etcdgen serve cluster.yaml --dhcp proxy --download --discover
  etcdgen serve cluster.yaml --listen 10.20.0.2:8080 --assets /srv/assets`,
		Args: takes("FILE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.check(); err != nil {
				return usageError{err}
			}
			config, err := f.config()
			if err != nil {
				return err
			}
			config.Out, config.Log, config.Now = cmd.OutOrStdout(), cmd.ErrOrStderr(), a.now
			config.Read = func() (secrets.Store, error) {
				loader := a.storeOf(nil).Loader()
				loader.Discovering = f.discover
				c, err := loader.Load(args[0])
				return a.storeOf(c), err
			}
			server, err := pxe.New(config)
			if err != nil {
				return err
			}
			ctx, stop := interruptible(cmd)
			defer stop()
			return server.Run(ctx, f.listen)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.listen, "listen", "",
		"the address and port (`ADDR`) to listen on (default with --dhcp, --download or --discover: those of pxe.url)")
	flags.StringVar(&f.assets, "assets", "",
		"the `DIR` with the operating system's files, served under /assets/ (default with --download: in your cache)")
	flags.StringVar(&f.dhcp, "dhcp", "",
		"answer DHCP and TFTP; `MODE` is proxy beside another DHCP server, or full on a network with none")
	flags.BoolVar(&f.download, "download", false, "fetch the operating system's files, and verify their signatures")
	flags.StringVar(&f.mirror, "mirror", "", "the `URL` of a mirror of the operating system's download site")
	flags.StringVar(&f.signingKey, "signing-key", "",
		"a `FILE` with the OpenPGP keys that sign the operating system (default: those on its project's site)")
	flags.BoolVar(&f.discover, "discover", false, "boot ANY unknown machine into memory, and print its MAC and disks")
	_ = cmd.RegisterFlagCompletionFunc("dhcp", // the flag exists
		cobra.FixedCompletions([]string{string(dhcp.Proxy), string(dhcp.Full)}, cobra.ShellCompDirectiveNoFileComp))
	a.secretsFlags(cmd)
	return cmd
}

func (f serveFlags) check() error {
	_, port, _ := net.SplitHostPort(f.listen)
	switch mode := dhcp.Mode(f.dhcp); {
	case mode != "" && mode != dhcp.Proxy && mode != dhcp.Full:
		return errors.New("--dhcp is proxy beside another DHCP server, or full on a network with none")
	case !f.download && (f.mirror != "" || f.signingKey != ""):
		return errors.New("--mirror and --signing-key are for --download")
	case port == "" && (f.listen != "" || mode == "" && !f.download && !f.discover):
		return errors.New("--listen needs an address and a port, such as 10.20.0.2:8080")
	case f.mirror != "":
		if err := download.CheckMirror(f.mirror); err != nil {
			return fmt.Errorf("--mirror: %w", err)
		}
	}
	return nil
}

func (f serveFlags) config() (pxe.Config, error) {
	config := pxe.Config{Assets: f.assets, DHCP: dhcp.Mode(f.dhcp), Discover: f.discover}
	if !f.download {
		return config, nil
	}
	config.Download = &download.Client{Mirror: f.mirror, KeyFile: f.signingKey}
	if f.assets != "" {
		return config, nil
	}
	cache, err := download.CacheDir()
	config.Assets = filepath.Join(cache, "assets")
	return config, err
}
