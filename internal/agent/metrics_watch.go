package agent

import (
	"context"
	"sync"
	"time"
)

// keepCurrent updates the metrics in place of the rounds that a long one holds up. A defragmentation or a hash can take minutes.
func (m *metrics) keepCurrent(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(interval):
				m.update(ctx)
			}
		}
	})
	return func() {
		cancel()
		watching.Wait()
	}
}

func (m *metrics) update(ctx context.Context) {
	m.readCertificates()
	m.readDisk()
	asking, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	s, err := dial(asking)
	if err == nil {
		s.close()
		m.setLock(s.lock)
	}
	// A question that was cut off says nothing of the member.
	if ctx.Err() == nil {
		m.setSession(s)
	}
}
