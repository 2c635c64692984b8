// Package portforward reaches members through the Kubernetes API, with kubectl port-forward.
package portforward

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/render/kube"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// A Forwarder reaches members through the proxy's pods, by the user's kubectl and
// its current context. It may be used from several goroutines.
type Forwarder struct {
	// alive ends with Close, and every kubectl with it.
	alive   context.Context
	stop    context.CancelFunc
	members map[string]*forward
}

// A forward is one member's own kubectl, since kubectl exits when any connection
// through it fails.
type forward struct {
	proxies []proxy

	mu sync.Mutex
	// starts counts the attempts, each of which takes the next pod.
	starts  int
	session *session
}

// A session is one run of kubectl port-forward.
type session struct {
	// address is set before listening is closed, and err before ended is.
	listening, ended chan struct{}
	address          string
	err              error
}

// NewForwarder finds the cluster's proxy pods.
func NewForwarder(ctx context.Context, c *spec.Cluster) (*Forwarder, error) {
	proxies, err := findProxies(ctx, c)
	if err != nil {
		return nil, err
	}
	f := &Forwarder{members: map[string]*forward{}}
	f.alive, f.stop = context.WithCancel(context.Background())
	for _, p := range proxies {
		if f.members[p.member] == nil {
			f.members[p.member] = &forward{}
		}
		f.members[p.member].proxies = append(f.members[p.member].proxies, p)
	}
	return f, nil
}

// Dial finds the member by name, since the proxy knows the addresses. The context
// bounds the attempt, not the connection.
func (f *Forwarder) Dial(ctx context.Context, target observed.Target) (net.Conn, error) {
	conn, err := f.dial(ctx, target)
	if err != nil {
		return nil, observed.ProxyError{Err: err}
	}
	return conn, nil
}

func (f *Forwarder) dial(ctx context.Context, target observed.Target) (conn net.Conn, err error) {
	if target.IsOtherPort {
		return nil, errors.New("only the client port can be reached through Kubernetes")
	}
	to := f.members[target.Member]
	if to == nil {
		return nil, errors.New("no pod of kubernetes/proxy.yaml has a running container for " + target.Member)
	}
	// Once for each pod, and once for a kubectl that was just ending.
	for range len(to.proxies) + 1 {
		s := f.session(to)
		select {
		case <-ctx.Done():
			return nil, cmp.Or(err, ctx.Err())
		case <-s.ended:
			err = s.err
		case <-s.listening:
			if conn, err = new(net.Dialer).DialContext(ctx, "tcp", s.address); err == nil {
				return conn, nil
			}
			select {
			case <-s.ended:
			case <-ctx.Done():
			}
		}
	}
	return nil, err
}

// session returns the forward's kubectl, and starts one if none is running.
func (f *Forwarder) session(to *forward) *session {
	to.mu.Lock()
	defer to.mu.Unlock()
	if to.session != nil {
		select {
		case <-to.session.ended:
		default:
			return to.session
		}
	}
	s, p := &session{listening: make(chan struct{}), ended: make(chan struct{})}, to.proxies[to.starts%len(to.proxies)]
	to.session = s
	to.starts++
	go func() {
		defer close(s.ended)
		s.err = s.run(f.alive, p)
	}()
	return s
}

var forwarding = regexp.MustCompile(`^Forwarding from (127\.0\.0\.1:\d+) `)

func (s *session) run(ctx context.Context, p proxy) error {
	cmd, failure := kubectl(ctx, "port-forward", "--address=127.0.0.1", "pod/"+p.pod, fmt.Sprintf(":%d", p.port))
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return failure(err)
	}
	// kubectl prints a line for each connection, and would block if nobody read on.
	go func() {
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			if m := forwarding.FindStringSubmatch(lines.Text()); m != nil && s.address == "" {
				s.address = m[1]
				close(s.listening)
			}
		}
	}()
	return failure(cmp.Or(cmd.Wait(), errors.New("it ended")))
}

// Close ends every kubectl.
func (f *Forwarder) Close() error {
	f.stop()
	for _, to := range f.members {
		to.mu.Lock()
		if to.session != nil {
			<-to.session.ended
		}
		to.mu.Unlock()
	}
	return nil
}

// kubectl prepares a command, and a function that explains its error by its last words.
func kubectl(ctx context.Context, args ...string) (cmd *exec.Cmd, failure func(error) error) {
	var log bytes.Buffer
	cmd = exec.CommandContext(ctx, "kubectl", append([]string{"--namespace=" + kube.Namespace}, args...)...)
	cmd.Stderr = &log
	cmd.WaitDelay = time.Second // a credential plugin may outlive it, and hold its output open
	return cmd, func(err error) error {
		lines := strings.Split(strings.TrimSpace(log.String()), "\n")
		return fmt.Errorf("kubectl %s: %s", args[0], cmp.Or(lines[len(lines)-1], cmp.Or(ctx.Err(), err).Error()))
	}
}
