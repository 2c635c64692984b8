package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/etcdgen/etcdgen/internal/access/route"
	"github.com/etcdgen/etcdgen/internal/access/ssh"
	"github.com/etcdgen/etcdgen/internal/foreground"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// loginTo reads only the cluster file. isHere is true if etcdgen runs on that member.
func loginTo(file, name string) (login ssh.Login, isHere bool, err error) {
	c, err := spec.Loader{DeliversNothing: true}.Load(file)
	if err != nil {
		return login, false, err
	}
	m, err := c.Member(name)
	if err != nil {
		return login, false, err
	}
	attended := term.IsTerminal(int(os.Stdin.Fd()))
	login = ssh.Login{SSH: c.SSH, Host: c.SSHHost(m), Timeout: 20 * time.Second, Interactive: attended, NoPrompt: !attended}
	return login, route.ThisMember(c) == m.Name, nil
}

func newSSHCmd() *cobra.Command {
	return &cobra.Command{
		Use:   "ssh FILE NAME [-- COMMAND]",
		Short: "Open a shell on a member, or run a command there",
		Long: `Ssh logs in as the cluster file says, through its jump host, and exits with ssh's
code. A COMMAND of one word is a line for the member's shell, and several words
arrive as they are. It needs no secrets.`,
		Example: "  etcdgen ssh etcd-1\n  etcdgen ssh cluster.yaml etcd-1 -- df -h /var/lib/etcd",
		Args:    takesBeforeDash("FILE", "NAME"),
		RunE: func(cmd *cobra.Command, args []string) error {
			login, _, err := loginTo(args[0], args[1])
			if err != nil {
				return err
			}
			// A terminal would change the bytes that go to a pipe or a file.
			terminal := login.Interactive && term.IsTerminal(int(os.Stdout.Fd()))
			return passOn(foreground.Run(login.Attached(terminal, afterDash(cmd)...)))
		},
	}
}

func newLogsCmd() *cobra.Command {
	var follow bool
	var since string
	var lines uint
	cmd := &cobra.Command{
		Use:   "logs FILE NAME",
		Short: "Show the journal of a member's etcd, agent and other etcd units",
		Long: `Logs shows the journal of the units named etcd-* on a member, over SSH. It needs
no secrets, and works while etcd is down.`,
		Example: "  etcdgen logs etcd-1 -f\n  etcdgen logs cluster.yaml etcd-1 --since '1 hour ago'",
		Args:    takes("FILE", "NAME"),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on to show new lines")
	cmd.Flags().UintVarP(&lines, "lines", "n", 1000, "show the last `N` lines, unless only --since is given")
	cmd.Flags().StringVar(&since, "since", "", "show the lines from this `TIME` on, as journalctl takes it")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		login, isHere, err := loginTo(args[0], args[1])
		if err != nil {
			return err
		}
		if isHere {
			login = ssh.Login{}
		}
		// journalctl fails on a pattern alone while nothing matches it.
		argv := []string{"sudo", "-n", "journalctl", "--no-pager", "-u", "etcd-member.service", "-u", "etcd-*"}
		if since != "" {
			argv = append(argv, "--since="+since)
		}
		if since == "" || cmd.Flags().Changed("lines") {
			argv = append(argv, "-n", strconv.FormatUint(uint64(lines), 10))
		}
		if follow {
			argv = append(argv, "-f")
		}
		journal := login.Attached(false, argv...)
		// ssh would use up the input of a loop around this command.
		journal.Stdin = strings.NewReader("")
		code, err := foreground.Run(journal)
		if err == nil && (code == 255 || code > 0 && code < 128) {
			return problem.New(fmt.Sprintf("cannot read the journal of %s", args[1]), "see the message above, and try `etcdgen ssh`")
		}
		return passOn(code, err)
	}
	return cmd
}
