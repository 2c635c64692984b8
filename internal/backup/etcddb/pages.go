package etcddb

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"

	bolt "go.etcd.io/bbolt"
)

// A page's header has its kind and its number of elements. An element of a branch has a child's page number.
const (
	pageHeaderSize, pageKindAt, pageCountAt = 16, 8, 10
	branchElementSize, childAt              = 16, 8
	branchPage, leafPage                    = 1, 2
)

// checkPages fails unless each bucket's pages form a tree. bbolt follows a cycle until the
// memory or the stack runs out, from which a program cannot recover.
func checkPages(tx *bolt.Tx) error {
	file, err := os.Open(tx.DB().Path())
	if err != nil {
		return err
	}
	defer file.Close()
	w := pageWalk{file, int64(tx.DB().Info().PageSize), tx.Size(), map[uint64]bool{}}
	if err := w.visit(uint64(tx.Cursor().Bucket().Root())); err != nil {
		return err
	}
	return tx.ForEach(func(name []byte, bucket *bolt.Bucket) error {
		if root := uint64(bucket.Root()); root != 0 {
			return w.visit(root)
		}
		// A small bucket's only page is within its parent's, and is counted if it is a leaf.
		if bucket.Stats().InlineBucketInuse == 0 {
			return fmt.Errorf("the page of the bucket %q is no leaf", name)
		}
		return nil
	})
}

type pageWalk struct {
	file           io.ReaderAt
	pageSize, size int64
	branches       map[uint64]bool
}

func (w pageWalk) visit(page uint64) error {
	if page >= uint64(w.size/w.pageSize) || w.branches[page] {
		return fmt.Errorf("page %d is beyond the end, or has two parents", page)
	}
	at, header := int64(page)*w.pageSize, make([]byte, pageHeaderSize)
	if _, err := w.file.ReadAt(header, at); err != nil {
		return err
	}
	kind, count := binary.NativeEndian.Uint16(header[pageKindAt:]), int(binary.NativeEndian.Uint16(header[pageCountAt:]))
	if kind == leafPage {
		return nil
	} else if kind != branchPage || count == 0 {
		return fmt.Errorf("page %d is neither a leaf nor a branch", page)
	}
	w.branches[page] = true
	elements := make([]byte, count*branchElementSize)
	_, err := w.file.ReadAt(elements, at+pageHeaderSize)
	for ; err == nil && len(elements) > 0; elements = elements[branchElementSize:] {
		err = w.visit(binary.NativeEndian.Uint64(elements[childAt:]))
	}
	return err
}
