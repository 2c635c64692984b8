//go:build !linux && !darwin

package qemu

import "errors"

func accelerator() Accelerator { return Emulation }

// FreeMemory is never asked where [CheckSupported] fails.
func FreeMemory() (uint64, error) { return 0, errors.ErrUnsupported }

// FreeSpace is never asked where [CheckSupported] fails.
func FreeSpace(string) (uint64, error) { return 0, errors.ErrUnsupported }
