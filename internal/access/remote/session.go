// Package remote does on one member what takes a shell there.
//
// A [Session] is one login, in which the scripts beside this file answer
// requests. Nothing is installed, and the machine's lock ends with the session.
package remote

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/etcdgen/etcdgen/internal/access/ssh"
)

// heartbeat is well below the minute of silence at which a session ends.
const heartbeat = 10 * time.Second

// A Session is a root shell on a member. Its requests run one at a time.
type Session struct {
	Login ssh.Login

	// root is what the member's paths are below. It is empty except in tests.
	root   string
	mu     sync.Mutex
	stream *ssh.Stream
}

// Open logs in.
func Open(ctx context.Context, login ssh.Login) (*Session, error) { return open(ctx, login, "") }

// startShell has a root shell run a script, up to its line [ssh.Ready].
func startShell(ctx context.Context, login ssh.Login, script string, args ...string) (*ssh.Stream, error) {
	argv := append([]string{"sudo", "-n", "bash", "-s"}, args...)
	if login.Host == "" && os.Geteuid() == 0 {
		argv = argv[2:]
	}
	return login.Start(ctx, script, argv...)
}

func open(ctx context.Context, login ssh.Login, root string) (*Session, error) {
	stream, err := startShell(ctx, login, script(root))
	if err != nil {
		return nil, err
	}
	s := &Session{Login: login, root: root, stream: stream}
	go s.keepAlive()
	return s, nil
}

// keepAlive returns once the session has ended, which the next request then reports.
func (s *Session) keepAlive() {
	for range time.Tick(heartbeat) {
		if s.do(context.Background(), "true") != nil {
			return
		}
	}
}

// Close logs out, which gives up the lock.
func (s *Session) Close() error { return s.stream.Close() }

// A CommandError is a request that ran and failed, in a session that goes on.
type CommandError struct{ Request, Output string }

func (r *CommandError) Error() string {
	if r.Output == "" {
		return r.Request + " failed"
	}
	return strings.ReplaceAll(r.Output, "\n", "; ")
}

func (s *Session) do(ctx context.Context, request ...string) error {
	_, err := s.call(ctx, request...)
	return err
}

func (s *Session) call(ctx context.Context, request ...string) (string, error) {
	return s.send(ctx, strings.NewReader(""), 0, request...)
}

// send makes a request that is followed by so many bytes. If they or the context end first, so does the session.
func (s *Session) send(ctx context.Context, payload io.Reader, size int64, request ...string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return "", err
	}
	defer s.stream.CloseWith(ctx)()
	var status, output string
	line := encode(request)
	_, err := io.CopyN(s.stream, io.MultiReader(strings.NewReader(line), payload), int64(len(line))+size)
	if err == nil {
		status, err = s.stream.ReadString(0)
	}
	if err == nil {
		output, err = s.stream.ReadString(0)
	}
	if err != nil {
		_ = s.stream.Close()
		if ctx.Err() != nil {
			return "", fmt.Errorf("no reply to %s: %w", request[0], ctx.Err())
		}
		return "", fmt.Errorf("the session has ended: %w", s.stream.Failure())
	}
	if output = strings.TrimSuffix(output, "\x00"); status != "0\x00" {
		return "", &CommandError{request[0], output}
	}
	return output, nil
}

// encode puts "=" before each word, so that an empty one is still a word.
func encode(request []string) string {
	var line strings.Builder
	for _, word := range request {
		line.WriteString(" =")
		for _, b := range []byte(word) {
			if b <= ' ' || b > '~' || b == '\\' {
				fmt.Fprintf(&line, `\x%02x`, b)
			} else {
				line.WriteByte(b)
			}
		}
	}
	return line.String() + "\n"
}

// Lock waits for the machine's lock, which keeps commands apart. A [CommandError] names who has it.
func (s *Session) Lock(ctx context.Context, wait time.Duration, holder string) error {
	return s.do(ctx, "lock", fmt.Sprint(wait.Seconds()), holder)
}
