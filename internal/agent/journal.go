package agent

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// A journal logs each cause once, when it changes, as the member's scripts do, and keeps it for status.
type journal struct {
	out io.Writer

	mu     sync.Mutex
	causes map[member.WaitTopic]cause
}

type cause struct {
	text  string
	since time.Time
}

func newJournal(out io.Writer) *journal {
	return &journal{out: out, causes: map[member.WaitTopic]cause{}}
}

func (j *journal) say(text string) { fmt.Fprintln(j.out, text) }

// waiting logs why something cannot be done. A nil error ends the wait.
func (j *journal) waiting(topic member.WaitTopic, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if err == nil {
		delete(j.causes, topic)
		return
	}
	c, waited := j.causes[topic]
	if !waited {
		c.since = time.Now()
	}
	if text := problem.OneLine(err); text != c.text {
		j.causes[topic] = cause{text, c.since}
		j.say("waiting: " + member.Wait{Topic: topic, Cause: text}.String())
	}
}

func (j *journal) waits() (waits []member.Wait) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, topic := range slices.Sorted(maps.Keys(j.causes)) {
		c := j.causes[topic]
		waits = append(waits, member.Wait{Topic: topic, Cause: c.text, Seconds: int64(time.Since(c.since).Seconds())})
	}
	return waits
}
