//go:build linux

package testbed

// TakeNotFound lets a test look for a missing program without failing for it.
func (m *Machine) TakeNotFound() []string { return m.takeNotFound() }
