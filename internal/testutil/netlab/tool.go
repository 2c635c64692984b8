package netlab

import (
	"bytes"
	"fmt"
	"net"
	"net/rpc"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A first build downloads modules, which the isolated tests cannot. They ask the
// process that stayed outside, over the socket named in this variable.
const toolSocketVariable = "NETLAB_TOOL_SOCKET"

// Tool returns the directory with the programs of tools/NAME, such as "etcd-3.6".
// The first call on a machine builds them, which takes minutes and a network.
// So under -short it skips the test.
func Tool(t testing.TB, name string) string {
	t.Helper()
	if testing.Short() {
		t.Skip("-short builds nothing under tools/")
	}
	Need(t, "bash", "flock", "go")
	var dir string
	if err := requestTool(name, &dir); err != nil {
		Unavailable(t, err.Error())
	}
	return dir
}

func requestTool(name string, dir *string) error {
	socket := os.Getenv(toolSocketVariable)
	if socket == "" {
		return builder{}.Build(name, dir)
	}
	client, err := rpc.Dial("unix", socket)
	if err != nil {
		return err
	}
	defer client.Close()
	return client.Call("builder.Build", name, dir)
}

func serveTools() (socket string, stop func(), err error) {
	server := rpc.NewServer()
	if err := server.RegisterName("builder", builder{}); err != nil {
		return "", nil, err
	}
	dir, err := os.MkdirTemp("", "netlab")
	if err != nil {
		return "", nil, err
	}
	socket = filepath.Join(dir, "tools")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		_ = os.Remove(dir)
		return "", nil, err
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go server.ServeConn(conn)
		}
	}()
	return socket, func() { _ = listener.Close(); _ = os.Remove(dir) }, nil
}

type builder struct{}

// Build has the shape that net/rpc asks for.
func (builder) Build(name string, dir *string) error {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return fmt.Errorf("finding the module's root: %w", err)
	}
	var log bytes.Buffer
	cmd := exec.Command(filepath.Join(filepath.Dir(string(module)), "tools", "build"), name)
	cmd.Stderr = &log
	out, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("tools/build %s: %w\n%s", name, err, &log)
	}
	*dir = strings.TrimSpace(string(out))
	return nil
}
