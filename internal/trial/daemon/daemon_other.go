//go:build !linux && !darwin

package daemon

import (
	"errors"
	"os"
	"os/exec"
)

func detach(*exec.Cmd) {}

// Hold is not supported here.
func Hold(string) error { return errors.ErrUnsupported }

func open(string) (*os.File, error) { return nil, errors.ErrUnsupported }

func holder(*os.File) (pid int, held bool, err error) { return 0, false, errors.ErrUnsupported }

func kill(int) error { return errors.ErrUnsupported }
