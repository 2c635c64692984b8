package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/metadata"
)

func newInitCmd() *cobra.Command {
	var starter spec.Starter
	cmd := &cobra.Command{
		Use:     "init [FILE]",
		Short:   "Create a short, commented cluster.yaml",
		Example: "  etcdgen init --name prod --platform vultr --domain etcd.example.internal --cidr 10.20.0.0/24",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			file := append(args, "cluster.yaml")[0]
			found := ""
			if home, err := os.UserHomeDir(); err == nil && len(starter.SSHKeys) == 0 {
				if found = starter.UsualSSHKey(home); found != "" {
					starter.SSHKeys = []string{found}
				}
			}
			text, err := starter.Text()
			if err != nil {
				return err
			}
			if err := createFile(file, text); err != nil {
				return err
			}
			out := cmd.OutOrStdout()
			switch {
			case found != "":
				fmt.Fprintf(out, "Wrote %s, with the SSH key in %s.\n", file, found)
			case len(starter.SSHKeys) > 0:
				fmt.Fprintf(out, "Wrote %s.\n", file)
			default:
				fmt.Fprintf(out, "Wrote %s, without an SSH key: ~/.ssh has none that the members accept.\n"+
					"Add your public key under sshKeys, or the members cannot get their certificates. "+
					"`ssh-keygen -t ed25519` makes one.\n", file)
			}
			fmt.Fprintln(out, "Check the network, then run:", problem.Command([]string{"etcdgen", "render", file}))
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&starter.Name, "name", "etcd", "the cluster's name")
	flags.StringVar(&starter.Domain, "domain", "etcd.example.internal", "the members' DNS domain")
	flags.StringVar(&starter.Platform, "platform", spec.Metal, "metal, or a cloud such as vultr or aws")
	flags.StringVar(&starter.OS, "os", string(spec.FCOS), "fcos or flatcar")
	flags.StringVar(&starter.CIDR, "cidr", "", "the private network (default on metal: 10.0.0.0/24)")
	flags.StringVar(&starter.Members, "members", "3", "the number of members, or their names separated by commas")
	flags.StringArrayVar(&starter.SSHKeys, "ssh-key", nil,
		"a public SSH `KEY` or a file with it; may be repeated (default: ~/.ssh/id_ed25519.pub, or another of ssh's usual keys)")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("platform",
		cobra.FixedCompletions(metadata.Names(), cobra.ShellCompDirectiveNoFileComp)))
	return cmd
}

// createFile never replaces a file, and leaves none behind if it fails.
func createFile(path string, text []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return problem.InFile(path, "already exists", "name another file, or delete this one first")
	}
	if err != nil {
		return problem.InFile(path, problem.Cause(err), "check that the directory exists and that it is writable")
	}
	_, err = f.Write(text)
	if err = errors.Join(err, f.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
