package trial

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"unicode"

	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/trial/control"
	"github.com/etcdgen/etcdgen/internal/trial/daemon"
	"github.com/etcdgen/etcdgen/internal/trial/qemu"
)

// How much of a log is read, and how many of its lines an error shows.
const tailSize, tailLines = 1 << 20, 20

// tail is the end of a log as plain lines. A guest's escape sequences would act on the user's terminal.
func tail(path string) []string {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	_, _ = file.Seek(-tailSize, io.SeekEnd) // a shorter one is read from its start
	content, _ := io.ReadAll(io.LimitReader(file, tailSize))
	content = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|[\]P][^\a\x1b\n]*\a?|.)`).ReplaceAll(content, nil)
	var lines []string
	for line := range strings.Lines(string(content)) {
		line = strings.Map(func(r rune) rune {
			if r != '\t' && !unicode.IsPrint(r) {
				return -1
			}
			return r
		}, line)
		if strings.TrimSpace(line) != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

func last(lines []string) []string { return lines[max(len(lines)-tailLines, 0):] }

// failure shows the last that QEMU and the console have said, and returns the error.
func (t *Trial) failure(m qemu.Machine, cause string) error {
	for _, log := range []string{m.ConsoleLog(), m.Log()} {
		if lines := last(tail(t.path(log))); len(lines) > 0 {
			t.logf("%s ends with:\n  %s", t.path(log), strings.Join(lines, "\n  "))
		}
	}
	return problem.New(m.Name+": "+cause, "see the lines above")
}

// bootFault says why a machine will never come up, if that is known. One in which Ignition has failed stays on, in an emergency shell.
func (t *Trial) bootFault(m qemu.Machine) string {
	if !daemon.Runs(t.path(m.PIDFile())) {
		return "its machine has stopped"
	}
	console := strings.Join(tail(t.path(m.ConsoleLog())), "\n")
	if regexp.MustCompile(`(Entering|You are in) emergency mode|Press Enter for emergency shell|Kernel panic - not syncing`).MatchString(console) {
		return "its boot has failed"
	}
	return ""
}

// PrintConsole writes what a machine's console has shown since it was last powered on.
func (t *Trial) PrintConsole(name string, out io.Writer) error {
	g, err := t.guest(name)
	if err != nil {
		return err
	}
	for _, line := range tail(t.path(t.machine(g).ConsoleLog())) {
		if _, err := fmt.Fprintln(out, line); err != nil {
			return err
		}
	}
	return nil
}

// leaveKey is Ctrl-], as in telnet and virsh.
const leaveKey = 0x1d

// Console connects a terminal in raw mode to a machine's serial console, until the user leaves or the machine stops.
func (t *Trial) Console(name string, in io.Reader, out io.Writer) error {
	g, err := t.guest(name)
	if err != nil {
		return err
	}
	m := t.machine(g)
	lines := last(tail(t.path(m.ConsoleLog())))
	fmt.Fprint(out, strings.Join(append(lines, ""), "\r\n"))
	console, err := control.DialUnix(t.path(m.Console()))
	if err != nil {
		return problem.New(m.Name+" is off", "power it on with "+t.Hint("start", m.Name))
	}
	defer console.Close()
	fmt.Fprintf(out, "This is the console of %s. Press Enter for a prompt, and Ctrl-] to leave.\r\n", m.Name)
	go func() {
		defer console.Close()
		for keys := make([]byte, 4096); ; {
			n, err := in.Read(keys)
			typed, _, leaves := bytes.Cut(keys[:n], []byte{leaveKey})
			if _, unsent := console.Write(typed); leaves || err != nil || unsent != nil {
				return
			}
		}
	}()
	_, _ = io.Copy(out, console) // either side has left
	fmt.Fprint(out, "\r\n")
	return nil
}
