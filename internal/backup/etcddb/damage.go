package etcddb

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"syscall"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
	"google.golang.org/protobuf/encoding/protowire"
)

// ErrDamaged marks a fault in a file's content. Any other error of a check says nothing about that.
var ErrDamaged = errors.New("is damaged")

// CheckDatabase reads all of a member's database, which etcd must not have open.
func CheckDatabase(path string) error {
	stat, err := os.Stat(path)
	if err != nil {
		return err
	}
	info := Info{Path: path, Size: stat.Size()}
	return blame(path, withDatabase(path, func(db *bolt.DB) error { return db.View(info.readDatabase) }))
}

// blame leaves alone what the machine is at fault for: permissions, memory, the disk, or another's lock.
func blame(path string, err error) error {
	_, isSystems := errors.AsType[syscall.Errno](err)
	if _, isFiles := errors.AsType[*fs.PathError](err); err == nil || isSystems || isFiles || errors.Is(err, bolterrors.ErrTimeout) {
		return err
	}
	return fmt.Errorf("%s %w: %w", path, ErrDamaged, err)
}

// CheckLog verifies the checksums in one file of the write-ahead log. A last record that a
// power cut has torn fails too, though etcd can drop it.
func CheckLog(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	stat, err := file.Stat()
	if err != nil {
		return err
	}
	return blame(path, checkRecords(bufio.NewReader(file), stat.Size()))
}

// checkRecords reads frames: a length in the low 56 bits of eight bytes, and a record that is padded
// to a multiple of eight. The file is longer than its records, and has zeros after them.
func checkRecords(log io.Reader, size int64) error {
	const restartsChecksum = 4
	table, sum := crc32.MakeTable(crc32.Castagnoli), uint32(0)
	for at := int64(0); at < size; {
		var header uint64
		if err := binary.Read(log, binary.LittleEndian, &header); err != nil || header == 0 {
			return err
		}
		length := int64(header & (1<<56 - 1))
		padded := (length + 7) &^ 7
		if padded > size-at-8 {
			return fmt.Errorf("the record at byte %d is longer than the file", at)
		}
		frame := make([]byte, padded)
		if _, err := io.ReadFull(log, frame); err != nil {
			return err
		}
		record, ok := parseRecord(frame[:length])
		if sum = crc32.Update(sum, table, record.data); record.kind == restartsChecksum && at == 0 {
			sum = record.sum
		}
		if !ok || record.sum != sum {
			return fmt.Errorf("the record at byte %d does not match its checksum", at)
		}
		at += 8 + padded
	}
	return nil
}

// A logRecord's sum covers its data, and that of all records before it.
type logRecord struct {
	kind uint64
	sum  uint32
	data []byte
}

func parseRecord(encoded []byte) (record logRecord, ok bool) {
	const kindField, sumField, dataField = 1, 2, 3
	for len(encoded) > 0 {
		field, _, length := protowire.ConsumeField(encoded)
		if length < 0 {
			return record, false
		}
		number, _ := protowire.ConsumeVarint(encoded[1:])
		switch field {
		case kindField:
			record.kind = number
		case sumField:
			record.sum = uint32(number)
		case dataField:
			record.data, _ = protowire.ConsumeBytes(encoded[1:])
		}
		encoded = encoded[length:]
	}
	return record, true
}
