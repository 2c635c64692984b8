package butane

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"regexp"
)

// Parts are a text in pieces, so that the configs of all members can share one
// copy of a large file. No piece may be changed.
type Parts [][]byte

// Len is the length of the text.
func (p Parts) Len() int {
	length := 0
	for _, part := range p {
		length += len(part)
	}
	return length
}

// Bytes is the text in one piece.
func (p Parts) Bytes() []byte {
	if len(p) == 1 {
		return p[0]
	}
	return bytes.Join(p, nil)
}

// WriteTo writes the text without joining it.
func (p Parts) WriteTo(w io.Writer) (written int64, err error) {
	for _, part := range p {
		n, err := w.Write(part)
		if written += int64(n); err != nil {
			return written, err
		}
	}
	return written, nil
}

// large is the length beyond which a text is not copied. No platform that limits
// user-data takes more, so a packed config is never large.
const large = 256 << 10

// A reference is a short data URL that takes the place of a long one while Butane and
// Ignition's validator, which copy all that they see many times, work on a config.
const referencePrefix = "data:,etcdgen-reference-"

var referencePattern = regexp.MustCompile(referencePrefix + `[0-9a-f]{64}`)

func referenceTo(text Parts) string {
	hash := sha256.New()
	_, _ = text.WriteTo(hash) // a hash never fails
	return fmt.Sprintf("%s%x", referencePrefix, hash.Sum(nil))
}

// expand puts back what the references in text stand for. resolve gives nil for one that it does not know.
func expand(text []byte, resolve func(reference string) Parts) Parts {
	var parts Parts
	done := 0
	for _, at := range referencePattern.FindAllIndex(text, -1) {
		if content := resolve(string(text[at[0]:at[1]])); content != nil {
			parts, done = append(append(parts, text[done:at[0]]), content...), at[1]
		}
	}
	return append(parts, text[done:])
}

// Abridge reads a config, and puts a digest in place of each large string. The results
// are equal only if the configs are, and [Differences] takes them for the configs.
func Abridge(config io.Reader) ([]byte, error) {
	var abridged []byte
	reader := bufio.NewReaderSize(config, large)
	for {
		run, err := reader.ReadSlice('"')
		if errors.Is(err, bufio.ErrBufferFull) {
			hash := sha256.New()
			for ; errors.Is(err, bufio.ErrBufferFull); run, err = reader.ReadSlice('"') {
				hash.Write(run)
			}
			hash.Write(run)
			run = fmt.Appendf(nil, `%s%x"`, referencePrefix, hash.Sum(nil))
		}
		abridged = append(abridged, run...)
		if errors.Is(err, io.EOF) {
			return abridged, nil
		} else if err != nil {
			return nil, err
		}
	}
}
