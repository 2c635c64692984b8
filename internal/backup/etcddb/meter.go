package etcddb

import (
	"fmt"
	"io"
	"time"

	"github.com/etcdgen/etcdgen/internal/health"
)

// meterInterval keeps a small snapshot silent, and the log of a large one short.
const meterInterval = 2 * time.Second

// A Meter counts the bytes that are written to it, and logs how far a long job has come.
type Meter struct {
	log         io.Writer
	job         string
	done, total int64
	next        time.Time
}

// NewMeter starts a job of total bytes, or 0 if that is not known.
func NewMeter(log io.Writer, job string, total int64) *Meter {
	return &Meter{log: log, job: job, total: total, next: time.Now().Add(meterInterval)}
}

func (m *Meter) Write(p []byte) (int, error) {
	m.done += int64(len(p))
	if now := time.Now(); now.After(m.next) {
		m.next = now.Add(meterInterval)
		if m.total < m.done {
			fmt.Fprintf(m.log, "%s: %s\n", m.job, health.Size(m.done))
		} else {
			fmt.Fprintf(m.log, "%s: %s of %s\n", m.job, health.Size(m.done), health.Size(m.total))
		}
	}
	return len(p), nil
}
