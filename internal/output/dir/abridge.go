package dir

import (
	"bytes"
	"crypto/sha256"
	"io"
	"os"
	"path/filepath"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/render"
)

// maxWhole is the size of the largest file that is compared as it is. With large files
// of the user's, the old configs of all members would not fit in memory together.
const maxWhole = 1 << 20

// abridge keeps enough of a large file to compare it, and of an Ignition config also to say where it differs.
func abridge(path string, content io.Reader) ([]byte, error) {
	if filepath.Ext(path) == ".ign" {
		return butane.Abridge(content)
	}
	hash := sha256.New()
	_, err := io.Copy(hash, content)
	return hash.Sum(nil), err
}

func abridged(f render.File) []byte {
	if len(f.Rest) == 0 && len(f.Data) <= maxWhole {
		return f.Data
	}
	content := f.Parts()
	if content.Len() <= maxWhole {
		return content.Bytes()
	}
	readers := make([]io.Reader, len(content))
	for i, part := range content {
		readers[i] = bytes.NewReader(part)
	}
	text, _ := abridge(f.Path, io.MultiReader(readers...)) // reading memory cannot fail
	return text
}

func readAbridged(path string, size int64) ([]byte, error) {
	if size <= maxWhole {
		return os.ReadFile(path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return abridge(path, file)
}
