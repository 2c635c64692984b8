// Package ssh runs commands on members through the system's ssh, so that the
// user's config, agent, jump hosts and host-key checking all apply.
package ssh

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// A Login is one way in to a machine. The zero Login is this machine, without ssh.
type Login struct {
	spec.SSH
	Host string
	// Timeout bounds the connection and the key exchange.
	Timeout time.Duration
	// Interactive lets ssh ask on the terminal, about a host key or for a passphrase.
	Interactive bool
	// NoPrompt also keeps the ssh to a jump host from asking, which takes none of the options given here.
	NoPrompt bool
	// Fresh keeps ssh from sharing a connection that is already logged in.
	Fresh bool
	// KnownAs is the host for which ssh knows the host key, if not Host.
	KnownAs string
	// KnownOnly accepts no new host key, whatever the user's config says. KnownAs implies it.
	KnownOnly bool
	// Unverified neither checks nor stores the host key, and sends no password. It is for a question whose answer nothing depends on.
	Unverified bool
}

func (l Login) command(argv []string) *exec.Cmd {
	if l.Host == "" {
		return exec.Command(argv[0], argv[1:]...)
	}
	return l.ssh("-T", quote(argv))
}

func (l Login) ssh(tty string, line ...string) *exec.Cmd {
	// A user's config may ask for a terminal, a command or forwarded ports.
	options := []string{
		"RemoteCommand=none", "ClearAllForwardings=yes", "ServerAliveInterval=10", "ServerAliveCountMax=3",
		fmt.Sprintf("ConnectTimeout=%d", max(int(l.Timeout.Seconds()), 1)),
	}
	if !l.Interactive {
		options = append(options, "BatchMode=yes")
	}
	if l.Fresh {
		options = append(options, "ControlPath=none")
	}
	if l.Unverified {
		options = append(options, "StrictHostKeyChecking=no", "UserKnownHostsFile="+os.DevNull, "ControlPath=none",
			"ForwardAgent=no", "PasswordAuthentication=no", "KbdInteractiveAuthentication=no")
	}
	if l.KnownAs != "" {
		options = append(options, l.lookupOptions()...)
	}
	// Under accept-new, a name that ssh does not know would let in a key that it has just refused.
	if l.KnownOnly || l.KnownAs != "" {
		options = append(options, "StrictHostKeyChecking=yes")
	}
	args := []string{tty}
	for _, option := range options {
		args = append(args, "-o", option)
	}
	cmd := exec.Command("ssh", slices.Concat(args, l.Args(), []string{"--", l.Host}, line)...)
	if l.NoPrompt {
		cmd.Env = append(os.Environ(), "SSH_ASKPASS=false", "SSH_ASKPASS_REQUIRE=force")
	}
	return cmd
}

func quote(argv []string) string {
	words := make([]string, len(argv))
	for i, word := range argv {
		words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(words, " ")
}

// Ready is the line that a command prints once it is set up. What comes before
// it is the login shell's.
const Ready = "etcdgen-ready"

// A Stream is a running command's standard input and output.
type Stream struct {
	*bufio.Reader
	io.Writer

	host   string
	cmd    *exec.Cmd
	pipes  []io.Closer
	stderr strings.Builder
	ended  chan struct{}
}

// Start runs a command, sends it the input, and waits for its line [Ready]. The context
// bounds only that. The command ends when the stream is closed.
func (l Login) Start(ctx context.Context, input string, argv ...string) (*Stream, error) {
	s, err := l.start(argv)
	if err != nil {
		return nil, err
	}
	release := s.CloseWith(ctx)
	_, _ = io.WriteString(s, input) // awaitReady tells why not
	if err = s.awaitReady(); release() && err == nil {
		return s, nil
	}
	_ = s.Close()
	return nil, cmp.Or(ctx.Err(), err)
}

// CloseWith ends the command if the context ends before release is called.
func (s *Stream) CloseWith(ctx context.Context) (release func() bool) {
	return context.AfterFunc(ctx, func() { _ = s.Close() })
}

func (l Login) start(argv []string) (*Stream, error) {
	s := &Stream{host: l.Host, cmd: l.command(argv), ended: make(chan struct{})}
	// Not StdoutPipe, which Wait would close under the reader.
	output, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	// A jump host's ssh, or a shared connection, may hold stderr open for longer.
	s.cmd.Stdout, s.cmd.Stderr, s.cmd.WaitDelay = theirs, &s.stderr, time.Second
	input, err := s.cmd.StdinPipe()
	if err == nil {
		err = s.cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, output.Close())
	}
	s.Reader, s.Writer, s.pipes = bufio.NewReader(output), input, []io.Closer{input, output}
	go func() {
		_ = s.cmd.Wait() // see Failure
		close(s.ended)
	}()
	return s, nil
}

func (s *Stream) awaitReady() error {
	for {
		line, err := s.ReadString('\n')
		if err != nil {
			return s.Failure()
		}
		if strings.HasSuffix(line, Ready+"\n") {
			return nil
		}
	}
}

// Close ends the command. It may be called more than once, and during a read.
func (s *Stream) Close() error {
	for _, pipe := range s.pipes {
		_ = pipe.Close() // it may be closed already
	}
	_ = s.cmd.Process.Kill() // it may have ended already
	return nil
}

// Failure tells why a stream has ended.
func (s *Stream) Failure() error {
	<-s.ended
	lines := strings.FieldsFunc(s.stderr.String(), func(r rune) bool { return r == '\n' || r == '\r' })
	lines = slices.DeleteFunc(lines, func(line string) bool {
		return strings.HasPrefix(line, "Warning: Permanently added") ||
			strings.Contains(line, "UNKNOWN port 65535") && len(lines) > 1
	})
	said := cmp.Or(strings.Join(lines[max(len(lines)-3, 0):], "; "), s.cmd.ProcessState.String())
	if s.host != "" && s.cmd.ProcessState.ExitCode() == 255 {
		return observed.NewSSHError(s.host, said, s.stderr.String())
	}
	return errors.New(said)
}
