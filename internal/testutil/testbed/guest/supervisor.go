//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/rpc"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

const controlSocket = "/run/supervisor"

// A supervisor runs services from the unit files as they were when last loaded.
type supervisor struct {
	mu       sync.Mutex
	files    map[string]unitFile
	services map[string]*service
}

// supervise boots the machine, and says "ready" once it can be talked to.
func supervise([]string) error {
	all := &supervisor{files: map[string]unitFile{}, services: map[string]*service{}}
	control, err := net.Listen("unix", controlSocket)
	if err != nil {
		return err
	}
	if err := errors.Join(os.Chmod(controlSocket, 0o666), rpc.Register(&Control{all}), listenForSSH()); err != nil {
		return err
	}
	for _, name := range wantedBy("*.target") {
		all.launch(name)
	}
	fmt.Println("ready")
	rpc.Accept(control)
	return nil
}

// listenForSSH starts the real sshd for each connection, as Flatcar does.
func listenForSSH() error {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{Port: 22})
	if err != nil {
		return err
	}
	go func() {
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			go func() {
				if err := serveSSH(conn); err != nil {
					record("sshd.service", err.Error())
				}
			}()
		}
	}()
	return nil
}

func serveSSH(conn *net.TCPConn) error {
	defer conn.Close()
	socket, err := conn.File()
	if err != nil {
		return err
	}
	defer socket.Close()
	log, err := journalPipe("sshd.service")
	if err != nil {
		return err
	}
	defer log.Close()
	sshd := exec.Command("/usr/sbin/sshd", "-i", "-e")
	sshd.Stdin, sshd.Stdout, sshd.Stderr = socket, socket, log
	if err := sshd.Start(); err != nil {
		return err
	}
	// sshd ends with 255 after an ordinary disconnect too, and logs real faults.
	_ = sshd.Wait()
	return nil
}

// wantedBy lists the units that are enabled for those matching a pattern.
func wantedBy(pattern string) []string {
	names, _ := filepath.Glob(filepath.Join(unitDir, pattern+".wants", "*"))
	for i, link := range names {
		names[i] = filepath.Base(link)
	}
	return names
}

// launch starts a service unless it runs. It returns nil for other kinds of
// unit and for those of the operating system, which count as always there.
func (all *supervisor) launch(name string) *service {
	all.mu.Lock()
	defer all.mu.Unlock()
	if s := all.services[name]; s != nil && !s.ended() {
		return s
	}
	if all.files[name] == nil {
		all.files[name], _ = readUnit(name)
	}
	if all.files[name] == nil || !strings.HasSuffix(name, ".service") {
		return nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &service{name: name, file: all.files[name], cancel: cancel, done: make(chan struct{})}
	s.status = status{ActiveState: "activating", SubState: "start", Result: "success"}
	all.services[name] = s
	go s.live(ctx, all)
	return s
}

// start waits until the service is active, or its next attempt has ended.
func (all *supervisor) start(ctx context.Context, name string) (err error) {
	var before int
	previous := all.service(name)
	if previous != nil {
		previous.update(func() { before = previous.attempts })
	}
	s := all.launch(name)
	if s != previous {
		before = 0
	}
	for settled := s == nil; !settled && ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		s.update(func() {
			settled, err = s.status.ActiveState == "active" || s.attempts > before || s.ended(), s.failure
		})
	}
	return err
}

func (all *supervisor) service(name string) *service {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.services[name]
}

func (all *supervisor) stop(name string) {
	if s := all.service(name); s != nil && !s.ended() {
		s.cancel()
		<-s.done
		record(name, "Stopped.")
	}
}

// stopDependents stops the services that name this one in any of the settings,
// and lists those that were running.
func (all *supervisor) stopDependents(name string, settings ...string) (stopped []string) {
	stopped = all.dependents(name, settings...)
	for _, dependent := range stopped {
		all.stop(dependent)
	}
	return stopped
}

// dependents are the running units that name it in one of the settings.
func (all *supervisor) dependents(name string, settings ...string) (names []string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, s := range all.services {
		if slices.Contains(s.file.list(settings...), name) && !s.ended() {
			names = append(names, s.name)
		}
	}
	return names
}
