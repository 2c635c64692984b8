package butane

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/vincent-petithory/dataurl"
)

// locals maps the reference that stands for each local file to its data URL.
type locals map[string][]byte

// read joins the content of resources, of at most limit bytes each. It fails at a remote one.
func (l locals) read(limit int, resources ...types.Resource) ([]byte, error) {
	tooLong := fmt.Errorf("it is longer than %d bytes", limit)
	var content bytes.Buffer
	for _, r := range resources {
		source := valueOf(r.Source)
		switch local, ok := l[source]; {
		case source == "":
			continue
		// An escape takes three bytes, so this one need not even be decoded.
		case len(local) > len(textScheme)+3*limit:
			return nil, tooLong
		case ok:
			source = string(local)
		}
		url, err := dataurl.DecodeString(source)
		if err != nil {
			return nil, errors.New("its source is not a data URL") // the parser's error would quote it
		}
		reader, err := decompressed(bytes.NewReader(url.Data), r.Compression)
		if err != nil {
			return nil, err
		}
		if length, err := content.ReadFrom(io.LimitReader(reader, int64(limit)+1)); err != nil {
			return nil, err
		} else if length > int64(limit) {
			return nil, tooLong
		}
	}
	return content.Bytes(), nil
}

func decompressed(content io.Reader, compression *string) (io.Reader, error) {
	if valueOf(compression) == "gzip" {
		return gzip.NewReader(content)
	}
	return content, nil
}

// Butane allocates 0.8 MB for a new compressor with every file, which is most
// of its time. encode makes the same choice with a reused one.
var compressors = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestCompression) // fails only on a bad level
	return w
}}

const (
	textScheme   = "data:,"
	base64Scheme = "data:;base64,"
)

// escapes is how Butane writes each byte in a data URL.
var escapes = sync.OnceValue(func() *[256]string {
	var table [256]string
	for c := range table {
		table[c] = dataurl.Escape([]byte{byte(c)})
	}
	return &table
})

// encode gives the shortest of three data URLs, exactly as Butane would, and builds only that one.
func encode(content Parts, mayCompress bool) (url []byte, compression string) {
	escaped, asText := escapes(), len(textScheme)
	for _, part := range content {
		for _, c := range part {
			asText += len(escaped[c])
		}
	}
	asBase64 := base64Length(content.Len())
	if mayCompress {
		if zipped := gzipped(content); base64Length(zipped.Len())+len("gzip") < min(asText, asBase64) {
			return base64URL(zipped), "gzip"
		}
	}
	if asBase64 < asText {
		return base64URL(content), ""
	}
	url = append(make([]byte, 0, asText), textScheme...)
	for _, part := range content {
		for _, c := range part {
			url = append(url, escaped[c]...)
		}
	}
	return url, ""
}

// gzipped compresses the blocks into one stream, in which each gets codes of its own.
func gzipped(blocks ...Parts) Parts {
	var zipped chunks
	w := compressors.Get().(*gzip.Writer)
	defer compressors.Put(w)
	w.Reset(&zipped)
	for i, block := range blocks {
		if i > 0 {
			_ = w.Flush()
		}
		_, _ = block.WriteTo(w) // chunks never fail
	}
	_ = w.Close()
	result := Parts(zipped)
	zipped = nil // the pooled compressor still points at it
	return result
}

// chunks collect output without the copies that a growing buffer leaves behind.
type chunks Parts

func (c *chunks) Write(data []byte) (int, error) {
	const smallest, largest = 2 << 10, 1 << 20
	if last := len(*c) - 1; last < 0 || len(data) > cap((*c)[last])-len((*c)[last]) {
		*c = append(*c, make([]byte, 0, min(smallest<<min(len(*c), 10), largest)))
	}
	last := &(*c)[len(*c)-1]
	*last = append(*last, data...)
	return len(data), nil
}

func base64Length(n int) int { return len(base64Scheme) + base64.StdEncoding.EncodedLen(n) }

func base64URL(data Parts) []byte {
	url := bytes.NewBuffer(append(make([]byte, 0, base64Length(data.Len())), base64Scheme...))
	w := base64.NewEncoder(base64.StdEncoding, url)
	_, _ = data.WriteTo(w) // a bytes.Buffer never fails
	_ = w.Close()
	return url.Bytes()
}
