package etcddb

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// A page's header has its kind, its number of elements, and how many more pages it takes up.
// An element has where its key is and how long, and then in a branch its child's page number.
// In a leaf, flags come first.
const (
	pageHeaderSize, pageKindAt, pageCountAt, overflowAt = 16, 8, 10, 12
	elementSize, childAt, leafKeyAt                     = 16, 8, 4
	branchPage, leafPage                                = 1, 2
	bucketFlag                                          = 1
)

// checkPages fails unless each bucket's pages form a sorted tree, as etcd demands when it opens the file.
// bbolt's own check ends the program at a fault, and follows a cycle until the memory runs out.
func checkPages(tx *bolt.Tx) error {
	file, err := os.Open(tx.DB().Path())
	if err != nil {
		return err
	}
	defer file.Close()
	pageSize := int64(tx.DB().Info().PageSize)
	w := pageWalk{file: file, pageSize: pageSize, used: make([]bool, tx.Size()/pageSize), ofBuckets: true}
	if err := w.visit(uint64(tx.Cursor().Bucket().Root()), nil, nil); err != nil {
		return err
	}
	w.ofBuckets = false
	return tx.ForEach(func(name []byte, bucket *bolt.Bucket) error {
		if root := uint64(bucket.Root()); root != 0 {
			return w.visit(root, nil, nil)
		}
		// A small bucket's only page is within its parent's, and is counted if it is a leaf.
		if bucket.Stats().InlineBucketInuse == 0 {
			return fmt.Errorf("the page of the bucket %q is no leaf", name)
		}
		return nil
	})
}

type pageWalk struct {
	file     io.ReaderAt
	pageSize int64
	used     []bool
	// ofBuckets is true in the top tree, since etcd has no bucket within another.
	ofBuckets bool
}

// visit takes a tree whose keys must be from low to before high. Either may be nil.
func (w pageWalk) visit(number uint64, low, high []byte) error {
	p, err := w.claim(number)
	if err != nil {
		return err
	}
	keys, children, err := w.elements(p)
	if err != nil {
		return fmt.Errorf("page %d: %w", number, err)
	}
	keys = append(keys, high)
	for i, key := range keys[:len(keys)-1] {
		if next := keys[i+1]; bytes.Compare(key, low) < 0 || next != nil && bytes.Compare(key, next) >= 0 {
			return fmt.Errorf("the keys of page %d are out of order", number)
		}
	}
	for i, child := range children {
		if err := w.visit(child, keys[i], keys[i+1]); err != nil {
			return err
		}
	}
	return nil
}

// A page has only its start in memory, since damage can make it as long as the file.
type page struct {
	start []byte
	whole *io.SectionReader
}

// claim reads a page, and fails if any part of it belongs to another.
func (w pageWalk) claim(number uint64) (page, error) {
	if number >= uint64(len(w.used)) {
		return page{}, fmt.Errorf("page %d is beyond the end", number)
	}
	at, start := int64(number)*w.pageSize, make([]byte, w.pageSize)
	if _, err := w.file.ReadAt(start, at); err != nil {
		return page{}, err
	}
	used, length := w.used[number:], int64(binary.NativeEndian.Uint32(start[overflowAt:]))+1
	if length > int64(len(used)) || slices.Contains(used[:length], true) {
		return page{}, fmt.Errorf("page %d is too long, or is in use twice", number)
	}
	for i := range length {
		used[i] = true
	}
	return page{start, io.NewSectionReader(w.file, at, length*w.pageSize)}, nil
}

func (p page) read(at, size int64) ([]byte, error) {
	if at+size <= int64(len(p.start)) {
		return p.start[at : at+size], nil
	}
	part := make([]byte, size)
	_, err := p.whole.ReadAt(part, at)
	return part, err
}

// elements gives no children for a leaf.
func (w pageWalk) elements(p page) (keys [][]byte, children []uint64, err error) {
	order := binary.NativeEndian
	kind, count := order.Uint16(p.start[pageKindAt:]), int64(order.Uint16(p.start[pageCountAt:]))
	if kind != leafPage && (kind != branchPage || count == 0) {
		return nil, nil, errors.New("it is neither a leaf nor a branch")
	}
	keys = make([][]byte, count, count+1)
	for i := range count {
		at := pageHeaderSize + i*elementSize
		element, err := p.read(at, elementSize)
		switch {
		case err != nil:
			return nil, nil, err
		case kind == branchPage:
			children = append(children, order.Uint64(element[childAt:]))
		case (order.Uint32(element)&bucketFlag != 0) != w.ofBuckets:
			return nil, nil, errors.New("it has a bucket in place of a value, or the reverse")
		default:
			element = element[leafKeyAt:]
		}
		offset, size := int64(order.Uint32(element)), int64(order.Uint32(element[4:]))
		if size > bolt.MaxKeySize {
			return nil, nil, errors.New("a key is too long")
		}
		if keys[i], err = p.read(at+offset, size); err != nil {
			return nil, nil, err
		}
	}
	return keys, children, nil
}
