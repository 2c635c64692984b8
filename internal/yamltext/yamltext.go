// Package yamltext reads a YAML file as people and their editors save it, within
// limits that keep a runaway file from using much time or memory.
package yamltext

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gopkg.in/yaml.v3"

	"github.com/etcdgen/etcdgen/internal/problem"
)

// MaxSize is the largest file that is read, in bytes.
const MaxSize = 1 << 20

// A Limit is the size of the largest file of some kind, in bytes. The functions of the same names use [MaxSize].
type Limit int

// maxEntries bounds the parser's memory, which is some 200 bytes an entry. The
// largest valid cluster has about a tenth as many as [MaxSize] allows.
func (l Limit) maxEntries() int { return 60_000 * int(l>>20) }

// ReadFile reads at most one byte more than MaxSize, which [Decode] refuses.
func ReadFile(path string) ([]byte, error) { return Limit(MaxSize).ReadFile(path) }

// ReadFile is [ReadFile] with this limit.
func (l Limit) ReadFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, int64(l)+1))
}

// Source returns data for the excerpts in errors. It is never called for a file of secrets.
func Source(data []byte) problem.Source {
	text, err := Limit(MaxSize).normalize("", data)
	if err != nil || !utf8.Valid(text) {
		return problem.Source{}
	}
	return problem.NewSource(string(text))
}

func (l Limit) normalize(file string, data []byte) ([]byte, error) {
	if len(data) > int(l) {
		return nil, errorAt(file, 1, 1, fmt.Sprintf("the file is larger than %d MiB", l>>20), "check that this is the right file")
	}
	// Neither decoder fails: one replaces what is not UTF-16, and the other passes its input on.
	data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	data = bytes.TrimLeft(data, "\ufeff")
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	return bytes.TrimSuffix(data, []byte("\x1a")), nil // the end-of-file mark of DOS tools
}

// Decode returns data as UTF-8 with Unix line ends and no byte order mark.
func Decode(file string, data []byte) ([]byte, error) { return Limit(MaxSize).Decode(file, data) }

// Decode is [Decode] with this limit.
func (l Limit) Decode(file string, data []byte) ([]byte, error) {
	data, err := l.normalize(file, data)
	if err != nil {
		return nil, err
	}
	line, col := 1, 1
	for rest := data; len(rest) > 0; col++ {
		r, size := utf8.DecodeRune(rest)
		switch {
		case r == utf8.RuneError && size == 1, r == 0:
			return nil, errorAt(file, line, col, "the file is not UTF-8, nor UTF-16 with a byte order mark", "save it as UTF-8")
		case r == '\n':
			line, col = line+1, 0
		case r < ' ' && r != '\t', r == 0x7f:
			return nil, errorAt(file, line, col, fmt.Sprintf("control character %U", r),
				"delete it; it may be invisible in your editor")
		}
		rest = rest[size:]
	}
	return emptyLeadingTabs(data), nil
}

// emptyLeadingTabs clears lines of white space that start with a tab. They are
// invisible, and never text of a block, which is indented with spaces.
func emptyLeadingTabs(data []byte) []byte {
	if !bytes.Contains(data, []byte("\n\t")) {
		return data
	}
	return regexp.MustCompile(`(?m)^\t[ \t]*$`).ReplaceAll(data, nil)
}

// Parse returns the root of the one document in text, which comes from [Decode].
func Parse(file string, text []byte) (*yaml.Node, error) { return Limit(MaxSize).Parse(file, text) }

// Parse is [Parse] with this limit.
func (l Limit) Parse(file string, text []byte) (*yaml.Node, error) {
	if entries(text) > l.maxEntries() {
		return nil, errorAt(file, 1, 1, "the file has too many entries, or nests them too deeply",
			"check that this is the right file")
	}
	// JSON may escape a slash, which YAML 1.1 does not know.
	if json.Valid(text) {
		text = []byte(strings.NewReplacer(`\\`, `\\`, `\/`, `/`).Replace(string(text)))
	}
	var root *yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var doc yaml.Node
		err := decoder.Decode(&doc)
		switch {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errorAt(file, 1, 1, "the file is empty",
				"check that this is the right file, and that it was saved")
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxError(file, text, err)
		case IsNull(doc.Content[0]):
		case root != nil:
			return nil, errorAt(file, doc.Line, doc.Column, "a second YAML document starts here",
				"keep one document a file: delete this --- line, or move what follows it")
		default:
			root = doc.Content[0]
		}
	}
}

// Document is [Decode] and then [Parse], for a caller that has no use for the text.
func Document(file string, data []byte) (*yaml.Node, error) {
	return Limit(MaxSize).Document(file, data)
}

// Document is [Document] with this limit.
func (l Limit) Document(file string, data []byte) (*yaml.Node, error) {
	text, err := l.Decode(file, data)
	if err != nil {
		return nil, err
	}
	return l.Parse(file, text)
}

// Encode writes etcdgen's own structs below a header of comment lines.
func Encode(header string, documents ...any) []byte {
	text := bytes.NewBufferString(header)
	encoder := yaml.NewEncoder(text)
	encoder.SetIndent(2)
	var err error
	for _, document := range documents {
		err = errors.Join(err, encoder.Encode(document))
	}
	if err = errors.Join(err, encoder.Close()); err != nil {
		panic(err) // the structs hold only strings, numbers and times
	}
	return text.Bytes()
}

// IsNull reports whether the node was left empty, or says null.
func IsNull(n *yaml.Node) bool {
	return n.Kind == yaml.ScalarNode && n.Tag == "!!null"
}

// entries is an upper bound on the keys and list items in text.
func entries(text []byte) int {
	n := 0
	for _, mark := range []string{",", ":", "[", "{", "?", "- ", "-\t", "-\n"} {
		n += bytes.Count(text, []byte(mark))
	}
	return n
}

func errorAt(file string, line, col int, msg, hint string) error {
	return problem.Problem{Pos: problem.Pos{File: file, Line: line, Col: col}, Msg: msg, Hint: hint}
}
