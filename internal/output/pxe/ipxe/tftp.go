package ipxe

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"time"

	"github.com/pin/tftp/v3"
)

const (
	// TFTPPort is where firmware asks for its program.
	TFTPPort = 69
	// maxTransfers bounds the sockets that requests from nobody can hold.
	maxTransfers = 256
	// blockSize fills an Ethernet frame.
	blockSize = 1468
)

// ServeTFTP hands out the programs until ctx ends, and then closes conn. It opens no file, and takes none.
func (p Programs) ServeTFTP(ctx context.Context, conn net.PacketConn, logf func(format string, args ...any)) error {
	transfers := make(chan struct{}, maxTransfers)
	server := tftp.NewServer(func(name string, to io.ReaderFrom) error {
		select {
		case transfers <- struct{}{}:
			defer func() { <-transfers }()
		default:
			return errors.New("too many transfers")
		}
		name = strings.TrimPrefix(name, "/")
		content, ok := p.File(name)
		if !ok {
			return errors.New("no such file")
		}
		// UEFI first asks for the size alone, and breaks that transfer off.
		_, err := to.ReadFrom(bytes.NewReader(content))
		if transfer, ok := to.(tftp.OutgoingTransfer); ok && err == nil {
			logf("%s TFTP %s", transfer.RemoteAddr().IP, name)
		}
		return err
	}, nil)
	server.SetBlockSize(blockSize)
	server.SetTimeout(2 * time.Second)
	defer context.AfterFunc(ctx, func() {
		_ = conn.Close()
		server.Shutdown()
	})()
	return server.Serve(conn)
}
