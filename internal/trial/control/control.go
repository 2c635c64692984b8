// Package control is the way into a trial's network: a Unix socket in the trial's directory, which the
// process that runs the network serves. A request and its reply are a line of JSON each.
package control

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// Socket is the socket's name in [spec.TrialMachines].
const Socket = "control.sock"

// A Verb is what a request asks for.
type Verb string

// The verbs. Before each, the network catches up with the trial's cluster file.
const (
	// Refresh asks for no more than that, and is the only one that fails if the file is invalid.
	Refresh Verb = "refresh"
	Ping    Verb = "ping"
	// Connect takes a host and a port. What follows its reply is the connection.
	Connect Verb = "connect"
	// Resolve takes a DNS name.
	Resolve Verb = "resolve"
	// Isolate and Heal take a guest's name.
	Isolate Verb = "isolate"
	Heal    Verb = "heal"
)

// A Request is one line from a client.
type Request struct {
	Verb     Verb   `json:"verb"`
	Argument string `json:"argument,omitzero"`
}

// A Reply is the line that answers it.
type Reply struct {
	Error     string       `json:"error,omitzero"`
	Addresses []netip.Addr `json:"addresses,omitzero"`
}

// A Client reaches the network of the trial in a directory, and never any other.
type Client struct{ Dir string }

// Call sends a request other than [Connect].
func (c Client) Call(ctx context.Context, verb Verb, argument string) (Reply, error) {
	conn, reply, err := c.open(ctx, Request{verb, argument})
	if err != nil {
		return reply, err
	}
	return reply, conn.Close()
}

// Connect opens a TCP connection inside the trial. The context bounds only the attempt.
func (c Client) Connect(ctx context.Context, address string) (*Conn, error) {
	conn, _, err := c.open(ctx, Request{Connect, address})
	return conn, err
}

// Dial makes the client a route to the members.
func (c Client) Dial(ctx context.Context, target observed.Target) (net.Conn, error) {
	conn, err := c.Connect(ctx, target.Address())
	if err != nil {
		return nil, err
	}
	return conn, nil
}

// Resolve asks the trial's DNS.
func (c Client) Resolve(ctx context.Context, _ observed.Target, name string) ([]netip.Addr, error) {
	reply, err := c.Call(ctx, Resolve, name)
	return reply.Addresses, err
}

// Close has nothing to release.
func (Client) Close() error { return nil }

func (c Client) open(ctx context.Context, request Request) (conn *Conn, reply Reply, err error) {
	socket, err := DialUnix(filepath.Join(c.Dir, spec.TrialMachines, Socket))
	if err != nil {
		return nil, reply, problem.New("the trial in "+c.Dir+" is not running",
			"start each member with "+problem.Command([]string{"etcdgen", "try", "start", "--dir", c.Dir, "NAME"})+
				", or remove the trial with "+problem.Command([]string{"etcdgen", "try", "down", "--dir", c.Dir}))
	}
	conn = NewConn(socket)
	keep := context.AfterFunc(ctx, func() { _ = socket.Close() })
	if err = conn.Send(request); err == nil {
		err = conn.Receive(&reply)
	}
	switch {
	case !keep():
		err = ctx.Err()
	case err == nil && reply.Error != "":
		err = errors.New(reply.Error)
	case err == nil:
		return conn, reply, nil
	}
	_ = socket.Close() // it has failed already
	return nil, reply, err
}

// maxSocketPath is macOS's limit, which is below Linux's.
const maxSocketPath = 103

// DialUnix connects to a socket, however long its path is.
func DialUnix(path string) (*net.UnixConn, error) {
	if len(path) > maxSocketPath {
		target, err := filepath.Abs(path)
		if err != nil {
			return nil, err
		}
		// Not TMPDIR, which may be long too.
		dir, err := os.MkdirTemp("/tmp", "etcdgen")
		if err != nil {
			return nil, err
		}
		defer func() { _ = os.RemoveAll(dir) }()
		path = filepath.Join(dir, "socket")
		if err := os.Symlink(target, path); err != nil {
			return nil, err
		}
	}
	return net.DialUnix("unix", nil, &net.UnixAddr{Name: path})
}

// A Conn is either end of a connection to the socket. It loses none of the bytes that follow a line.
type Conn struct {
	net.Conn
	reader *bufio.Reader
}

// NewConn wraps a connection over a Unix socket.
func NewConn(socket *net.UnixConn) *Conn { return &Conn{socket, bufio.NewReaderSize(socket, 64<<10)} }

func (c *Conn) Read(buffer []byte) (int, error) { return c.reader.Read(buffer) }

// CloseWrite tells the other end that nothing more will come.
func (c *Conn) CloseWrite() error { return c.Conn.(*net.UnixConn).CloseWrite() }

// Send writes a request or a reply.
func (c *Conn) Send(message any) error { return json.NewEncoder(c).Encode(message) }

// Receive reads one.
func (c *Conn) Receive(message any) error {
	line, err := c.reader.ReadSlice('\n')
	if err != nil {
		return err
	}
	return json.Unmarshal(line, message)
}

// A Stream is a connection whose two directions end one by one.
type Stream interface {
	io.ReadWriter
	CloseWrite() error
}

// Relay sends in to the stream and the stream to out, until the stream ends.
func Relay(stream Stream, in io.Reader, out io.Writer) error {
	go func() {
		// A failure shows in the other direction too.
		_, _ = io.Copy(stream, in)
		_ = stream.CloseWrite()
	}()
	_, err := io.Copy(out, stream)
	return err
}
