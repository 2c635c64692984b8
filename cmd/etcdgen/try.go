package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/etcdgen/etcdgen/internal/download"
	"github.com/etcdgen/etcdgen/internal/leakguard"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/trial"
	"github.com/etcdgen/etcdgen/internal/trial/qemu"
)

func newTryCmd(a *app) *cobra.Command {
	commands := []*cobra.Command{
		newTryUpCmd(a), newTryDownCmd(), newRehearseCmd(a),
		newGuestCmd("kill", "Cut a member's power", func(t *trial.Trial, _ context.Context, name string) error { return t.Kill(name) }),
		newGuestCmd("start", "Power a member on, or give a new member of the file a machine", (*trial.Trial).Start),
		newGuestCmd("wipe", "Erase a member's disks, and boot it again", (*trial.Trial).Wipe),
		newGuestCmd("isolate", "Drop all of a member's network traffic", (*trial.Trial).Isolate),
		newGuestCmd("heal", "Connect an isolated member again", (*trial.Trial).Heal),
		newGuestCmd("console", "Open a member's serial console, or without a terminal print what it has shown", showConsole),
		newTryConnectCmd(), newTryNetworkCmd(),
	}
	for _, cmd := range commands {
		run := cmd.RunE
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if err := qemu.CheckSupported(runtime.GOOS, runtime.GOARCH); err != nil {
				return err
			}
			err := run(cmd, args)
			if errors.Is(err, context.Canceled) {
				return errors.New("interrupted")
			}
			return err
		}
	}
	return newGroupCmd("try", "Run a trial cluster in QEMU on this machine, and rehearse changes",
		"  etcdgen try up\n  etcdgen try rehearse cluster.yaml next.yaml\n  etcdgen try down", commands...)
}

func dirFlag(cmd *cobra.Command, dir *string) {
	*dir = trial.DefaultDir
	cmd.Flags().Var(trialDir{(*directory)(dir)}, "dir", "the trial's directory")
}

// A trialDir stays the same directory when a name is joined to it.
type trialDir struct{ *directory }

func (d trialDir) Set(text string) (err error) {
	if text != "" {
		if text, err = leakguard.CleanPath(text); err != nil {
			return err
		}
	}
	return d.directory.Set(text)
}

// trialFlags gives cmd the flags of a new trial.
func trialFlags(cmd *cobra.Command, o *trial.Options) {
	dirFlag(cmd, &o.Dir)
	o.Memory = trial.DefaultMemory
	flags := cmd.Flags()
	flags.StringVar(&o.Image, "image", "", "the system's qcow2 image, a `FILE`, in place of a download")
	flags.StringArrayVar(&o.EtcdArchives, "etcd-archive", nil,
		"etcd's image as podman or docker saves it, a `FILE`, in place of a download; may be repeated")
	flags.StringVar(&o.Mirror, "mirror", "", "the `URL` of a mirror of the operating system's download site")
	flags.StringVar(&o.SigningKey, "signing-key", "",
		"a `FILE` with the OpenPGP keys that sign the operating system (default: those on its project's site)")
	flags.Var((*memory)(&o.Memory), "memory", "each member's memory")
	flags.Var((*timeout)(&o.Wait), "wait", "how long the machines may take to boot (default 10m, or 30m if they are emulated)")
	flags.Lookup("wait").DefValue = ""
	cmd.MarkFlagsMutuallyExclusive("image", "mirror")
	cmd.MarkFlagsMutuallyExclusive("image", "signing-key")
}

func checkTrialFlags(o trial.Options) error {
	if err := download.CheckMirror(o.Mirror); err != nil && o.Mirror != "" {
		return usageError{fmt.Errorf("--mirror: %w", err)}
	}
	return nil
}

func newTryUpCmd(a *app) *cobra.Command {
	var options trial.Options
	var system string
	cmd := &cobra.Command{
		Use:   "up [FILE]",
		Short: "Boot a trial cluster, of three members or as a cluster file describes it",
		Long: `Up boots a cluster in QEMU, without root, and ends once it is healthy. It downloads
and verifies the images of the system and of etcd, and keeps them in your cache.

With FILE it boots a copy of that cluster, with secrets of its own, and lists what
it could not reproduce. Without FILE it reads no file. The guests have a network
that nothing leaves, and commands on the trial's cluster.yaml reach only that.

The trial runs until "etcdgen try down", also after the terminal is closed.`,
		Example: "  etcdgen try up\n  etcdgen try up --os flatcar\n  etcdgen try up cluster.yaml",
		Args:    cobra.MaximumNArgs(1),
	}
	trialFlags(cmd, &options)
	cmd.Flags().StringVar(&system, "os", string(spec.FCOS), "without FILE, the members' `SYSTEM`: fcos or flatcar")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := a.trialCluster(args, spec.OS(system), cmd.Flags().Changed("os"))
		if err := errors.Join(checkTrialFlags(options), err); err != nil {
			return err
		}
		ctx, stop := interruptible(cmd)
		defer stop()
		options.Log = cmd.ErrOrStderr()
		t, differences, err := trial.Up(ctx, c, options)
		if err != nil {
			return err
		}
		_, err = fmt.Fprint(cmd.OutOrStdout(), differencesText(differences), nextCommands(t, c))
		return err
	}
	return cmd
}

func (a *app) trialCluster(args []string, system spec.OS, systemNamed bool) (*spec.Cluster, error) {
	switch {
	case system != spec.FCOS && system != spec.Flatcar:
		return nil, usageError{errors.New("--os is fcos or flatcar")}
	case len(args) == 0:
		return trial.Default(system)
	case systemNamed:
		return nil, usageError{errors.New("--os is for a trial without FILE, since a file has its own os")}
	}
	store, err := a.store(args[0])
	return store.Cluster, err
}

func differencesText(differences []trial.Difference) (text string) {
	if len(differences) > 0 {
		text = "Not reproduced:\n"
	}
	for _, d := range differences {
		text += fmt.Sprintf("  %s: %s\n", d.Field, d.Instead)
	}
	return text
}

func nextCommands(t *trial.Trial, c *spec.Cluster) string {
	use := []string{"etcdgen", "etcdctl", t.File(), "--", "put", "greeting", "hello"}
	if _, err := exec.LookPath("etcdctl"); err != nil {
		use = []string{"etcdgen", "logs", t.File(), c.Members[0].Name, "-n", "20"}
	}
	text := "The trial " + c.Name + " is healthy. Look at it, use it, and remove it with:\n"
	for _, hint := range []string{problem.Command([]string{"etcdgen", "status", t.File()}), problem.Command(use), t.Hint("down")} {
		text += "  " + strings.Trim(hint, "`") + "\n"
	}
	return text
}

func newTryDownCmd() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:   "down",
		Short: "End the trial's processes, and remove its files",
		Long: `Down also works after a crash. It ends no process but the trial's, and leaves any
file of your own in the directory. The downloaded images stay in your cache.`,
		Example: "  etcdgen try down",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return trial.Down(dir, cmd.ErrOrStderr()) },
	}
	dirFlag(cmd, &dir)
	return cmd
}

// newGuestCmd makes a command that acts on one member's machine.
func newGuestCmd(name, short string, act func(*trial.Trial, context.Context, string) error) *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:     name + " NAME",
		Short:   short,
		Example: "  etcdgen try " + name + " etcd-1",
		Args:    takes("NAME"),
		RunE: func(cmd *cobra.Command, args []string) error {
			t, err := trial.Open(dir, cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			return act(t, cmd.Context(), args[0])
		},
	}
	dirFlag(cmd, &dir)
	return cmd
}

func showConsole(t *trial.Trial, _ context.Context, name string) error {
	keyboard := int(os.Stdin.Fd())
	if !term.IsTerminal(keyboard) || !term.IsTerminal(int(os.Stdout.Fd())) {
		return t.PrintConsole(name, os.Stdout)
	}
	before, err := term.MakeRaw(keyboard)
	if err != nil {
		return err
	}
	restore := func() { _ = term.Restore(keyboard, before) } // the terminal may be gone
	defer restore()
	defer cleanUpOnInterrupt(restore)()
	return t.Console(name, os.Stdin, os.Stdout)
}

func newTryConnectCmd() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:    "connect HOST PORT",
		Short:  "Connect standard input and output to a port in the trial, for ssh",
		Hidden: true,
		Args:   takes("HOST", "PORT"),
		RunE: func(cmd *cobra.Command, args []string) error {
			// Its line becomes a part of ssh's error.
			if err := trial.Connect(cmd.Context(), dir, args[0], args[1], os.Stdin, os.Stdout); err != nil {
				fmt.Fprintln(cmd.ErrOrStderr(), problem.OneLine(err))
				return exitCode(exitFailure)
			}
			return nil
		},
	}
	dirFlag(cmd, &dir)
	return cmd
}

func newTryNetworkCmd() *cobra.Command {
	return &cobra.Command{
		Use:    "network",
		Short:  "Run a trial's network, for up and start",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := interruptible(cmd)
			defer stop()
			return trial.Serve(ctx, cmd.ErrOrStderr())
		},
	}
}

// A memory is a flag's size in bytes.
type memory uint64

func (m *memory) String() string { return humanize.IBytes(uint64(*m)) }

func (*memory) Type() string { return "SIZE" }

func (m *memory) Set(text string) error {
	size, err := humanize.ParseBytes(text)
	// 1G is a little less than 1GiB.
	if err != nil || size < trial.MinMemory*9/10 {
		return errors.New("give a size of at least 1GiB, such as 1536MiB or 4GiB")
	}
	*m = memory(size)
	return nil
}
