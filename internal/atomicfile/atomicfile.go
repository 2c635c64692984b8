// Package atomicfile replaces files so that a reader, or a run that was killed,
// finds the old content or the new and never a part.
package atomicfile

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// Temp is where new content waits. The name is fixed so that the next run finds
// what a killed one left; writers of one path must therefore hold a lock.
func Temp(path string) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".tmp")
}

// Stage writes content to Temp(path), for the caller to rename.
func Stage(path string, content io.WriterTo, mode fs.FileMode) error {
	return stage(path, content, mode, false)
}

func stage(path string, content io.WriterTo, mode fs.FileMode, durable bool) error {
	temp := Temp(path)
	const flags = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	f, err := os.OpenFile(temp, flags, mode)
	if errors.Is(err, fs.ErrExist) {
		if err = os.Remove(temp); err == nil {
			f, err = os.OpenFile(temp, flags, mode)
		}
	}
	if err != nil {
		return err
	}
	_, err = content.WriteTo(f)
	if err == nil && durable {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err != nil {
		_ = os.Remove(temp) // the write's error says more
	}
	return err
}

// Replace replaces path with data, without waiting for the disk.
func Replace(path string, data []byte, mode fs.FileMode) error {
	return replace(path, data, mode, false)
}

func replace(path string, data []byte, mode fs.FileMode, durable bool) error {
	if err := stage(path, bytes.NewReader(data), mode, durable); err != nil {
		return err
	}
	if err := os.Rename(Temp(path), path); err != nil {
		return errors.Join(err, os.Remove(Temp(path)))
	}
	return nil
}

// Write replaces path with data, in a way that also survives a power cut.
func Write(path string, data []byte, mode fs.FileMode) error {
	if err := replace(path, data, mode, true); err != nil {
		return err
	}
	if runtime.GOOS == "windows" { // a directory cannot be synced there
		return nil
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
