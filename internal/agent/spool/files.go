package spool

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
)

// A file has an entry without its content as a line of JSON, the content, and a CRC-32 of both.

var errDamaged = errors.New("the file is not whole")

func (s *Spool) write(e Entry) (string, error) {
	path, content := filepath.Join(s.dir, fmt.Sprintf("%019d.changes", e.Last)), e.Compressed
	e.Compressed = nil
	line, _ := json.Marshal(e) // its fields all have a JSON form
	line = append(line, '\n')
	sum := crc32.Update(crc32.ChecksumIEEE(line), crc32.IEEETable, content)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return "", err
	}
	for _, part := range [][]byte{line, content, binary.BigEndian.AppendUint32(nil, sum)} {
		if err == nil {
			_, err = file.Write(part)
		}
	}
	if err = errors.Join(err, file.Close()); err != nil {
		remove(path)
	}
	return path, err
}

func read(path string) (e Entry, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return e, err
	}
	end := len(data) - crc32.Size
	if end < 0 || crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return e, errDamaged
	}
	line, content, _ := bytes.Cut(data[:end], []byte("\n"))
	err = json.Unmarshal(line, &e)
	e.Compressed = content
	return e, err
}

// load keeps the files that form an unbroken run from the first, and removes the others.
func (s *Spool) load() {
	paths, _ := filepath.Glob(filepath.Join(s.dir, "*.changes")) // the pattern is valid
	for _, path := range paths {
		e, err := read(path)
		if err != nil || len(s.entries) > 0 && e.After != s.end {
			remove(path)
			continue
		}
		size := int64(len(e.Compressed)) + overhead
		e.Compressed = nil
		s.push(held{e, path, size})
	}
}
