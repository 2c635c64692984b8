//go:build !linux

package agent

// The agent runs only on Linux, but is part of the program everywhere.
func freeSpace(string) (bytes int64, known bool) { return 0, false }
