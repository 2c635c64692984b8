package agent

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/member"
)

// rootTimeout is enough for etcd to stop, and for a large directory to be deleted.
const rootTimeout = 5 * time.Minute

var errNoReply = errors.New(member.MaintenanceUnit + " has not answered")

// A root is a connection to [member.MaintenanceUnit], whose script has the requests.
type root struct {
	conn    net.Conn
	replies *bufio.Reader
}

func dialRoot(ctx context.Context) (*root, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", member.MaintenanceSocket)
	if err != nil {
		return nil, fmt.Errorf("%s does not answer; run `etcdgen apply`, or see its journal", member.MaintenanceUnit)
	}
	return &root{conn, bufio.NewReader(conn)}, nil
}

// close also gives up the machine's lock.
func (r *root) close() { _ = r.conn.Close() } // nothing is left to do about it

// ask takes a text of one line.
func (r *root) ask(ctx context.Context, request, text string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, rootTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, r.close)()
	_, err := fmt.Fprintln(r.conn, request, text)
	var reply [2]string
	for i := 0; i < len(reply) && err == nil; i++ {
		reply[i], err = r.replies.ReadString(0)
		reply[i] = strings.TrimSuffix(reply[i], "\x00")
	}
	switch {
	case err != nil:
		return "", fmt.Errorf("%w: %w", errNoReply, err)
	case reply[0] != "0":
		return "", errors.New(oneLine(reply[1]))
	}
	return reply[1], nil
}

// askRoot is for a short request that needs no lock.
func askRoot(ctx context.Context, request, text string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	r, err := dialRoot(ctx)
	if err != nil {
		return "", err
	}
	defer r.close()
	return r.ask(ctx, request, text)
}

// withMachineLock does one step with the lock that commands hold on this machine, and fails if one has it.
func withMachineLock(ctx context.Context, purpose string, step func(*root) error) error {
	r, err := dialRoot(ctx)
	if err != nil {
		return err
	}
	defer r.close()
	if _, err := r.ask(ctx, "lock", purpose+", since "+time.Now().UTC().Format(time.RFC3339)); err != nil {
		return err
	}
	return step(r)
}
