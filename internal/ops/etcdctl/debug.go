package etcdctl

import (
	"bytes"
	"io"
	"os"
	"strings"
)

// debugs reports whether etcdctl may print the value of each flag, and gRPC the proxy's URL.
func (args Arguments) debugs() bool {
	return args.has("debug") || os.Getenv(variableOf("debug")) != "" || os.Getenv("GRPC_GO_LOG_SEVERITY_LEVEL") != ""
}

// A redactor passes on whole lines, since a password may be split between two writes.
type redactor struct {
	to        io.Writer
	passwords []string
	rest      []byte
}

func (r *redactor) Write(p []byte) (int, error) {
	r.rest = append(r.rest, p...)
	return len(p), r.pass(bytes.LastIndexByte(r.rest, '\n') + 1)
}

// Close passes on a last line that has no end.
func (r *redactor) Close() error { return r.pass(len(r.rest)) }

func (r *redactor) pass(length int) error {
	text := string(r.rest[:length])
	r.rest = r.rest[length:]
	for _, password := range r.passwords {
		text = strings.ReplaceAll(text, password, "(hidden)")
	}
	_, err := io.WriteString(r.to, text)
	return err
}
