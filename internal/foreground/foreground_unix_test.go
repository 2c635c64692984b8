//go:build unix

package foreground

import (
	"os/exec"
	"os/signal"
	"syscall"
	"testing"
)

func TestAProgramUnderNohupOutlivesItsTerminal(t *testing.T) {
	signal.Ignore(syscall.SIGHUP)
	if code, err := Run(exec.Command("sh", "-c", "kill -HUP $$")); code != 0 || err != nil {
		t.Errorf("it has ended with %d, %v", code, err)
	}
}
