//go:build !linux

package agent

// The agent runs only on Linux, but is part of the program everywhere.
func fileSystem(string) (size, free int64, known bool) { return 0, 0, false }
