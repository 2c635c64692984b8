//go:build linux

package remote

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

func TestEveryWordOfARequestArrivesAsItIs(t *testing.T) {
	s := newMachine(t).login()
	var everyByte []byte
	for b := 1; b < 256; b++ {
		everyByte = append(everyByte, byte(b))
	}
	words := []string{
		"", " ", "=", "==a", "-n", "*", "a b\tc", "\n", "ends in lines\n\n", "\r\n", `\`, `\c`, `\x41`, `\0101`, "\x01f",
		"%s%n", "$(echo ran)", "`echo ran`", "$HOME", `'"`, "; exit", "\n =exit\n", "é€\xff", string(everyByte),
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		words = append(words, words[random.IntN(len(words))]+words[random.IntN(24)])
	}
	for _, word := range words {
		got, err := s.call(t.Context(), "printf", "[%s]", word, "", word)
		if want := "[" + word + "][][" + word + "]"; err != nil || got != want {
			t.Fatalf("got %q and %v, want %q", got, err, want)
		}
	}
}

func TestASessionGoesOnAfterAFailedRequest(t *testing.T) {
	s := newMachine(t).login()
	wantCommandError(t, s.do(t.Context(), "fail", "first\nsecond"), "first; second")
	wantCommandError(t, s.do(t.Context(), "exit", "3"), "exit failed")
	// A request that reads its input must not be given the requests that follow it.
	must.Succeed(t, s.do(t.Context(), "cat"))
	if got, err := s.call(t.Context(), "echo", "next"); got != "next" || err != nil {
		t.Errorf("got %q and %v", got, err)
	}
}

func TestRequestsFailOnceTheSessionHasEnded(t *testing.T) {
	s := newMachine(t).login()
	must.Succeed(t, s.Close())
	if err := s.do(t.Context(), "true"); err == nil || !strings.Contains(err.Error(), "the session has ended") {
		t.Errorf("got %v", err)
	}
}

func TestTheLockNamesItsHolderAndEndsWithTheSession(t *testing.T) {
	m := newMachine(t)
	first, second := m.login(), m.login()
	must.Succeed(t, first.Lock(t.Context(), 0, "apply by $USER"))
	wantCommandError(t, second.Lock(t.Context(), 0, "restore"), "apply by $USER")
	must.Succeed(t, first.Close(), second.Lock(t.Context(), time.Minute, "restore"))
	wantCommandError(t, m.login().Lock(t.Context(), 0, "defrag"), "restore")
}

func TestAProgramThatARequestStartsDoesNotInheritTheLock(t *testing.T) {
	m := newMachine(t)
	s := m.login()
	must.Succeed(t, s.Lock(t.Context(), 0, "apply"))
	files, err := s.call(t.Context(), "ls", "-l", "/proc/self/fd/")
	if err != nil || !strings.Contains(files, "/dev/null") || strings.Contains(files, "/lock") {
		t.Errorf("%v; its open files are:\n%s", err, files)
	}
}

func TestARequestThatHasBegunIsFinishedUnderTheLock(t *testing.T) {
	m := newMachine(t)
	first, second := m.login(), m.login()
	must.Succeed(t, first.Lock(t.Context(), 0, "apply"))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result := make(chan error, 1)
	go func() {
		const slow = `cd "$0" && touch begun && while [ -e begun ]; do sleep 0.02; done; echo yes >finished`
		result <- first.do(ctx, "sh", "-c", slow, m.root)
	}()
	m.waitFor("/begun", "")
	cancel()
	if err := <-result; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	must.Succeed(t, second.do(t.Context(), "rm", m.root+"/begun"))
	m.waitFor("/finished", "yes\n")
	must.Succeed(t, second.Lock(t.Context(), time.Minute, "restore"))
}

func (m *machine) waitFor(path, content string) {
	m.t.Helper()
	netlab.Eventually(m.t, time.Minute, path, func() error {
		if got := m.read(path); got != content {
			return errors.New("it is " + got)
		}
		return nil
	})
}
