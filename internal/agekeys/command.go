package agekeys

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/etcdgen/etcdgen/internal/yamltext"
)

// outputs has a function for each command line, which runs it once.
var outputs sync.Map

func run(line string) ([]byte, error) {
	cmd := exec.Command("sh", "-c", line)
	if runtime.GOOS == "windows" {
		cmd = exec.Command("powershell", "-NoProfile", "-Command", line)
	}
	cmd.Stderr = os.Stderr
	// Any other input is meant for etcdgen, and may never end.
	if term.IsTerminal(int(os.Stdin.Fd())) {
		cmd.Stdin = os.Stdin
	}
	output, writer := io.Pipe()
	// The command may leave an agent behind that keeps its output open.
	cmd.Stdout, cmd.WaitDelay = writer, time.Second
	go func() {
		err := cmd.Run()
		if errors.Is(err, exec.ErrWaitDelay) {
			err = nil
		}
		writer.CloseWithError(err)
	}()
	defer output.Close()
	return io.ReadAll(io.LimitReader(output, yamltext.MaxSize+1))
}
