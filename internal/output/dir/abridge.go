package dir

import (
	"bytes"
	"io"
	"os"

	"github.com/etcdgen/etcdgen/internal/render/butane"
)

// maxWhole is the size of the largest file that is compared as it is. With large files
// of the user's, the old configs of all members would not fit in memory together.
const maxWhole = 1 << 20

func abridged(content butane.Parts) []byte {
	if content.Len() <= maxWhole {
		return content.Bytes()
	}
	readers := make([]io.Reader, len(content))
	for i, part := range content {
		readers[i] = bytes.NewReader(part)
	}
	text, _ := butane.Abridge(io.MultiReader(readers...)) // reading memory cannot fail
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
	return butane.Abridge(file)
}
