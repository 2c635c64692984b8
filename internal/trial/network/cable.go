package network

import (
	"bufio"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"sync"
)

const (
	// maxFrame is the size of QEMU's own buffer.
	maxFrame = 4096 + 65536
	// maxQueued is how many bytes may wait for a guest, besides those that are being written.
	maxQueued = 256 << 10
)

// queues lets an idle cable hold no memory.
var queues = sync.Pool{New: func() any { return new(make([]byte, 0, maxQueued)) }}

// A cable is one of QEMU's connections. Each frame follows its length, in four bytes, big-endian.
type cable struct {
	conn net.Conn
	// wake has a value while the queue has frames. cut is closed at the end.
	wake, cut chan struct{}
	close     func()

	mu    sync.Mutex
	queue *[]byte
}

func newCable(conn net.Conn) *cable {
	c := &cable{conn: conn, wake: make(chan struct{}, 1), cut: make(chan struct{})}
	c.close = sync.OnceFunc(func() {
		close(c.cut)
		_ = conn.Close() // frames may be lost, as on any network
	})
	return c
}

// send queues a copy of the frame that the parts make up. It never waits: a guest that does not read loses frames.
func (c *cable) send(parts ...[]byte) {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.queue == nil {
		c.queue = queues.Get().(*[]byte)
		c.wake <- struct{}{}
	}
	if len(*c.queue)+4+size > maxQueued {
		return
	}
	*c.queue = binary.BigEndian.AppendUint32(*c.queue, uint32(size))
	for _, part := range parts {
		*c.queue = append(*c.queue, part...)
	}
}

// write empties the queue until the cable is cut.
func (c *cable) write() {
	defer c.close()
	for {
		select {
		case <-c.cut:
			return
		case <-c.wake:
		}
		c.mu.Lock()
		frames := c.queue
		c.queue = nil
		c.mu.Unlock()
		if _, err := c.conn.Write(*frames); err != nil {
			return
		}
		*frames = (*frames)[:0]
		queues.Put(frames)
	}
}

// read passes on frames until the cable is cut, or a length is impossible. receive must not keep a frame.
func (c *cable) read(receive func(frame []byte)) {
	defer c.close()
	reader := bufio.NewReaderSize(c.conn, 32<<10)
	var length [4]byte
	var frame []byte
	for {
		if _, err := io.ReadFull(reader, length[:]); err != nil {
			return
		}
		size := binary.BigEndian.Uint32(length[:])
		if size > maxFrame {
			return
		}
		frame = slices.Grow(frame[:0], int(size))[:size]
		if _, err := io.ReadFull(reader, frame); err != nil {
			return
		}
		receive(frame)
	}
}
