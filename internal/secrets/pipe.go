package secrets

import (
	"os"
	"sync"

	"github.com/etcdgen/etcdgen/internal/problem"
)

// pipes holds a function for each pipe's path, which reads it once: a second read would find it empty, or wait for ever.
var pipes sync.Map

func isPipe(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular() && !info.IsDir()
}

func readSecretsFile(path string) ([]byte, error) {
	if !isPipe(path) {
		return maxStoredSize.ReadFile(path)
	}
	read, _ := pipes.LoadOrStore(path, sync.OnceValues(func() ([]byte, error) { return maxStoredSize.ReadFile(path) }))
	return read.(func() ([]byte, error))()
}

// fromPipe reports whether --secrets names a pipe.
func (st Store) fromPipe() bool { return st.File != "" && isPipe(st.File) }

// CheckWritable refuses secrets to which no change could be saved.
func (st Store) CheckWritable() error {
	if !st.fromPipe() {
		return nil
	}
	return problem.InFile(st.File, "the secrets come from a pipe, so the change could not be saved; nothing was changed",
		"write them to a file, name that with --secrets, and afterwards put the changed file back where they are kept")
}
