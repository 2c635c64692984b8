package butane

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"sync"

	"github.com/vincent-petithory/dataurl"
)

// A resource is file content as Ignition carries it.
type resource struct{ source, compression string }

// Butane allocates 0.8 MB for a new compressor with every file, which is most
// of its time. encode makes the same choice with a reused one.
var compressors = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestCompression) // fails only on a bad level
	return w
}}

// encode gives the shortest of three data URLs, exactly as Butane would.
func encode(content string) resource {
	data := []byte(content)
	best := resource{source: "data:," + dataurl.Escape(data)}
	if plain := base64URL(data); len(plain) < len(best.source) {
		best.source = plain
	}
	if source := base64URL(gzipped(data)); len(source)+len("gzip") < len(best.source) {
		best = resource{source, "gzip"}
	}
	return best
}

// gzipped compresses the parts into one stream, in which each starts a new block.
func gzipped(parts ...[]byte) []byte {
	var zipped bytes.Buffer
	w := compressors.Get().(*gzip.Writer)
	defer compressors.Put(w)
	w.Reset(&zipped)
	for i, part := range parts {
		if i > 0 {
			_ = w.Flush()
		}
		_, _ = w.Write(part) // a bytes.Buffer never fails
	}
	_ = w.Close()
	return zipped.Bytes()
}

func base64URL(data []byte) string {
	return "data:;base64," + base64.StdEncoding.EncodeToString(data)
}
